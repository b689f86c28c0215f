// The form, and the runs that it starts.

const WHOLE_MODEL = "";
const FIRST_SETTINGS = { T: "qint8", mode: "SCALED", method: "minmax", ensure_minimum_range: "0" };

/** @type {Promise<Input | null>} */
let chosenInput = Promise.resolve(null);
/** The input that the form has been set up for. @type {Input | null} */
let inputInForm = null;
/** What the field for pasting held when that input was chosen. @type {string | null} */
let textInUse = null;
let stopper = new AbortController();

/** @param {string} id @param {string[]} names */
const addOptions = (id, names, chosen = "") =>
  menu(id).append(...names.map((name) => new Option(name, name, false, name === chosen)));

/** From the server's own description, which may need the token. @param {AbortSignal} signal */
async function fillMenus(signal) {
  if (menu("T").length) return;
  const { schemas } = (await jsonOf(send("openapi.json", signal))).components;
  const { profiles } = await jsonOf(send("v1/profiles", signal));
  Object.assign(server, await jsonOf(send("v1/info", signal)));
  signal.throwIfAborted();
  for (const id of ["T", "mode", "method", "round_mode"]) addOptions(id, schemas[id].enum);
  addOptions("runtime", schemas.runtime.enum);
  fillIn(["method", ...SETTINGS], FIRST_SETTINGS);
  addOptions("group_size", GROUP_SIZES);
  addOptions("profile", profiles);
  element("profile-field").hidden = !profiles.length;
}

/** Moves a request's own settings into the form. @param {Query} settings */
function adoptSettings(settings) {
  /** @param {string} id @param {string} typed */
  const spelt = (id, typed) => {
    const word = typed.toLowerCase().replace(/.*\./, "");
    const found = [...menu(id).options].find(({ value }) => [word, `q${word}`].includes(value.toLowerCase()));
    if (!found) throw new Error(`The request's ${id} is “${typed}”, which the page does not have.`);
    return found.value;
  };
  const T = spelt("T", settings.T ?? "qint8");
  const usualMode = isLowBit(T) || settings.block_size ? "AFFINE" : "MIN_COMBINED";
  const mode = spelt("mode", settings.mode ?? usualMode);
  const round_mode = spelt("round_mode", settings.round_mode ?? "");
  fillIn(["profile", "method", ...SETTINGS], { ...settings, T, mode, round_mode, method: "minmax" });
}

/** @param {Input} input */
function setUpForm(input) {
  const { file, contents, paths, model } = input;
  if (inputInForm?.settings) fillIn(["method", ...SETTINGS], FIRST_SETTINGS); // they were that request's alone
  const names = model && model.files.length > 1 ? [] : Object.keys(contents?.tensors ?? {});
  menu("tensor").replaceChildren(...(model ? [new Option("All, as a model", WHOLE_MODEL)] : []));
  addOptions("tensor", names);
  element("tensor-field").hidden = !names.length;
  element("path-fields").hidden = !paths;
  fillIn(["input_path", "id_path", "shape", "model_type", "container", "scheme", "size"], {
    input_path: paths?.input_path ?? "",
    id_path: paths?.id_path ?? "",
    model_type: model?.folder?.config.model_type ?? "",
  });
  field("question").value = paths || input.type || /embed|vector/i.test(file.name) ? "embeddings" : "tensor";
  if (input.settings) adoptSettings(input.settings);
  inputInForm = input; // only now, so that a request whose settings are refused stays refused
}

/** @param {string} T */
const isLowBit = (T) => bitsOfType(T) < 8 || T.startsWith("float");

/** Makes the other fields fit the one that was changed. @param {string} changed */
function keepSettingsTogether(changed) {
  const [T, mode] = [field("T").value, field("mode").value];
  const needsBytes = mode === "BINARY" || mode === "SENTENCE_TRANSFORMERS";
  const fits = mode === "MX" ? T.startsWith("float") : mode === "AFFINE" || !isLowBit(T);
  if (!fits || (needsBytes && bitsOfType(T) !== 8)) {
    if (changed === "T") field("mode").value = "AFFINE";
    else field("T").value = mode === "MX" ? "float4_e2m1fn" : "qint8";
  }
  const hasBlocks = mode === "MX" || (mode === "AFFINE" && field("block_size").value.trim());
  if (hasBlocks && /^rows?$/i.test(field("axis").value.trim()))
    field(changed === "axis" && mode !== "MX" ? "block_size" : "axis").value = "";
}

/** Greys out what the chosen mode or profile has no use for. */
function markUnusedSettings() {
  const mode = field("mode").value;
  const takesRange = mode !== "BINARY" && mode !== "MX" && !(mode === "AFFINE" && field("block_size").value.trim());
  const hasWholeCodes = (mode === "SCALED" || mode === "AFFINE") && !field("T").value.startsWith("float");
  /** @type {Record<string, boolean>} */
  const isUsed = {
    axis: mode !== "BINARY",
    min_range: takesRange,
    max_range: takesRange,
    block_size: mode === "AFFINE" || mode === "MX",
    symmetric: mode === "AFFINE" && !field("T").value.startsWith("qu"),
    ensure_minimum_range: takesLeastRange(mode),
    narrow_range: hasWholeCodes,
    round_mode: hasWholeCodes,
  };
  for (const id of SETTINGS) field(id).disabled = !!field("profile").value || isUsed[id] === false;
  field("method").disabled = !takesRangesFromData(valuesOf(["profile", ...SETTINGS]));
}

/** @param {AbortSignal} signal */
async function answer(signal) {
  say("Reading the data…");
  const input = await chosenInput;
  await fillMenus(signal);
  signal.throwIfAborted();
  if (!input) throw new Error("Pick a sample, paste numbers or drop a file.");
  if (input !== inputInForm) setUpForm(input);
  const model = field("tensor").value === WHOLE_MODEL ? input.model : undefined;
  const view = (document.body.dataset.view = model ? "model" : field("question").value);
  markUnusedSettings();
  if (model) return showModel(model, signal);
  const reading = valuesOf(["tensor", "input_path", "id_path", "shape", "non_finite"]);
  if (input.paths?.doubt && !reading.input_path) throw new Error(`${input.file.name} ${input.paths.doubt}`);
  say(`Quantizing ${input.file.name}…`);
  return (view === "embeddings" ? showEmbeddings : showTensor)(input, reading, signal);
}

/** Takes the place of any run that is under way. No figure shows until it is of this run. */
async function run() {
  stopper.abort();
  const { signal } = (stopper = new AbortController());
  /** @param {Error} error */
  const fail = (error) => (signal.aborted ? undefined : showError(error));
  const results = element("results");
  const focusedLabel = results.contains(document.activeElement) ? (document.activeElement?.textContent ?? "") : "";
  element("error").hidden = true;
  element("progress").hidden = false;
  results.ariaBusy = "true";
  const shown = await answer(signal).catch(fail);
  if (signal.aborted) return;
  if (shown) showExports(shown);
  say(shown?.summary ?? "");
  results.hidden = !shown;
  results.ariaBusy = "false";
  if (document.activeElement === document.body)
    [...results.querySelectorAll("button")].find((button) => button.textContent === focusedLabel)?.focus();
  void Promise.resolve(shown?.finish?.())
    .catch(fail)
    .then(() => (element("progress").hidden ||= !signal.aborted));
}

/** @type {Record<string, (control: HTMLInputElement) => Promise<Input> | null>} */
const SOURCES = {
  sample: ({ value }) => (value ? textInput(sampleText(value), value) : null),
  pasted: ({ value }) => (value.trim() ? textInput(value, "pasted") : null),
  file: ({ files }) => (files?.length ? filesInput([...files]) : null),
  folder: ({ files }) => filesInput(filesAtTop([...(files ?? [])])),
};

/** Takes new data, and clears the controls that it is not from. @param {string} control @param {Promise<Input> | null} input */
function choose(control, input) {
  for (const id in SOURCES) if (id !== control) field(id).value = "";
  element("tensor-field").hidden = element("path-fields").hidden = true;
  chosenInput = Promise.resolve(input);
  textInUse = field("pasted").value;
  return run();
}

/** On a phone, the result lies below the form. */
function bringResultIntoView() {
  const isBelow = element("results").getBoundingClientRect().top > innerHeight;
  if (isBelow && element("results").ariaBusy === "false") element("results").scrollIntoView();
}

element("controls").onchange = ({ target }) => {
  const { id } = /** @type {HTMLElement} */ (target);
  if (id === "pasted" && field(id).value === textInUse) return;
  if (id in SOURCES) return choose(id, SOURCES[id](field(id))).then(bringResultIntoView);
  keepSettingsTogether(id);
  return run();
};
element("controls").onsubmit = (event) => {
  event.preventDefault();
  run().then(bringResultIntoView);
};
element("pasted").oninput = (event) => {
  if (/** @type {InputEvent} */ (event).inputType === "insertFromPaste")
    return choose("pasted", SOURCES.pasted(field("pasted")));
  stopper.abort(); // half-typed numbers get no run, and the old figures are not theirs
  textInUse = null;
  element("results").hidden = element("progress").hidden = element("error").hidden = true;
  return say("Press Quantize when the numbers are complete.");
};
for (const id of ["file", "folder"]) element(id).onclick = () => void (field(id).value = ""); // or the same again would be no change
new ResizeObserver(() =>
  document.documentElement.style.setProperty("--activity-height", `${element("activity").offsetHeight}px`),
).observe(element("activity"));
document.ondragover =
  document.ondragleave =
  document.ondrop =
    (event) => {
      document.body.classList.toggle("dragging", event.type === "dragover");
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      if (event.type === "drop") choose("", droppedFiles(event.dataTransfer).then(filesInput));
    };

menu("sample").append(...Object.entries(SAMPLES).map(([key, { label }]) => new Option(label, key)));
field("sample").value = "weights";
choose("sample", SOURCES.sample(field("sample")));
