// The form, and the runs that it starts.

const WHOLE_MODEL = "";
const SETTINGS = ["T", "mode", "axis", "block_size", "min_range", "max_range", "ensure_minimum_range", "symmetric"];

/** @type {Promise<Input | null>} */
let chosenInput = Promise.resolve(null);
/** @type {Promise<Shown | null>} */
let latestRun = Promise.resolve(null);
let stopper = new AbortController();

/** From the server's own description, which may need the token. @param {AbortSignal} signal */
async function fillMenus(signal) {
  if (menu("T").length) return;
  const { schemas } = (await jsonOf(send("openapi.json", signal))).components;
  const { profiles } = await jsonOf(send("v1/profiles", signal));
  signal.throwIfAborted();
  /** @param {string[]} names */
  const options = (names, chosen = "") => names.map((name) => new Option(name, name, false, name === chosen));
  const defaults = { T: "qint8", mode: "SCALED", scheme: "W8A8", format: "safetensors", method: "minmax" };
  // The schemes from BF16 on are for quantized sources and for GGUF.
  schemas.scheme.enum.splice(schemas.scheme.enum.indexOf("BF16"));
  for (const [id, chosen] of Object.entries(defaults)) menu(id).append(...options(schemas[id].enum, chosen));
  for (let size = schemas.group_size.maximum; size >= schemas.group_size.minimum; size /= 2)
    menu("group_size").append(new Option(size));
  menu("profile").append(...options(profiles));
  element("profile-field").hidden = !profiles.length;
}

/** Greys out what the chosen mode or profile has no use for. */
function markUnusedSettings() {
  const mode = field("mode").value;
  const takesRange = mode !== "BINARY" && mode !== "MX" && !(mode === "AFFINE" && field("block_size").value.trim());
  /** @type {Record<string, boolean>} */
  const isUsed = {
    min_range: takesRange,
    max_range: takesRange,
    block_size: mode === "AFFINE" || mode === "MX",
    symmetric: mode === "AFFINE",
    ensure_minimum_range: /^(MIN_|SCALED)/.test(mode),
  };
  for (const id of SETTINGS) field(id).disabled = !!field("profile").value || isUsed[id] === false;
}

/** @param {string[]} ids @returns {Query} */
function valuesOf(ids) {
  const used = ids.map(field).filter((input) => !input.disabled && (input.type !== "checkbox" || input.checked));
  return Object.fromEntries(used.map(({ id, value }) => [id, value.trim()]));
}

/** @param {AbortSignal} signal */
async function quantize(signal) {
  const input = await chosenInput;
  await fillMenus(signal);
  if (!input) throw new Error("Pick a sample, paste numbers or drop a file.");
  const isModel = !!input.tensors && field("tensor").value === WHOLE_MODEL;
  document.body.dataset.view = isModel ? "model" : "tensor";
  markUnusedSettings();
  const reading = valuesOf(["tensor", "input_path", "non_finite"]);
  const shown = await (isModel
    ? showModel(input, signal)
    : showTensor(input, reading, valuesOf(["profile", ...SETTINGS]), signal));
  showExports(shown);
  element("summary").textContent = `${input.file.name} → ${shown.summary}`;
  return shown;
}

/** @param {Error} error */
function showError({ message }) {
  Object.assign(element("error"), { hidden: false, textContent: message });
  element("error").scrollIntoView({ block: "nearest" });
}

/** Takes the place of any run that is under way. */
function run() {
  stopper.abort();
  const { signal } = (stopper = new AbortController());
  /** @param {boolean} busy */
  const showBusy = (busy) => {
    element("progress").hidden = !busy;
    element("results").setAttribute("aria-busy", String(busy));
  };
  element("error").hidden = true;
  showBusy(true);
  latestRun = quantize(signal).catch((error) => (signal.aborted || showError(error), null));
  latestRun.then((shown) => {
    if (signal.aborted) return;
    element("results").hidden = !shown;
    if (!shown) element("summary").textContent = "";
    showBusy(false);
  });
}

/** @param {Input | null} input */
function showInputFields(input) {
  const names = Object.keys(input?.tensors ?? {});
  const isModel = names.length > 1 && names.some((name) => name.endsWith(".weight"));
  menu("tensor").replaceChildren(
    ...(isModel ? [new Option("All, as a model", WHOLE_MODEL)] : []),
    ...names.map((name) => new Option(name, name)),
  );
  element("tensor-field").hidden = !names.length;
  field("input_path").value = input?.paths?.input_path ?? "";
  field("goal").value = input?.paths?.input_path || /embed|vector/i.test(input?.file.name ?? "") ? "recall" : "sqnr";
  field("id_path").value = input?.paths?.id_path ?? "";
  element("path-fields").hidden = !input?.paths?.input_path && !(input?.paths && !input.text);
}

/** @type {Record<string, (control: HTMLInputElement) => Promise<Input> | null>} */
const SOURCES = {
  sample: ({ value }) => (value ? textInput(sampleText(value), value) : null),
  pasted: ({ value }) => (value.trim() ? textInput(value, "pasted") : null),
  file: ({ files }) => (files?.[0] ? fileInput(files[0]) : null),
};

/** Takes the input from one control, and clears the others. @param {string} control */
function choose(control) {
  for (const id in SOURCES) if (id !== control) field(id).value = "";
  showInputFields(null);
  const reading = (chosenInput = Promise.resolve(SOURCES[control](field(control))));
  reading.then(
    (input) => reading === chosenInput && showInputFields(input),
    () => {},
  ); // the run reports a failure
  run();
}

element("controls").onchange = (event) => {
  const { id, value } = /** @type {HTMLInputElement} */ (event.target);
  const isLowBit = id === "T" && (bitsOfType(value) < 8 || value.startsWith("float"));
  if (isLowBit && field("mode").value !== "MX") field("mode").value = "AFFINE"; // no other mode takes them
  if (id in SOURCES) choose(id);
  else run();
};
element("controls").onsubmit = (event) => {
  event.preventDefault();
  run();
};
element("file").onclick = () => void (field("file").value = ""); // or the same file again would be no change
document.ondragover =
  document.ondragleave =
  document.ondrop =
    (event) => {
      document.body.classList.toggle("dragging", event.type === "dragover");
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      if (event.type !== "drop") return;
      field("file").files = event.dataTransfer.files;
      choose("file");
    };
element("format").onchange = () => latestRun.then((shown) => shown && showExports(shown));
for (const [id, act] of Object.entries(EXPORTS))
  element(id).onclick = () => latestRun.then((shown) => shown && act(shown)).catch(showError);

menu("sample").append(...Object.entries(SAMPLES).map(([key, { label }]) => new Option(label, key)));
field("sample").value = "embeddings";
choose("sample");
