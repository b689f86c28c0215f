// A model's size in each scheme, and the loss of each tensor.

const USUAL_SCHEMES = ["W8A8", "Q4_K_M"];
const FEWEST_BITS = 2.0625; // of any type

/** @param {number} bytes */
const spellBytes = (bytes) => (bytes < 1e6 ? `${figure(bytes / 1e3)} kB` : `${figure(bytes / 1e6)} MB`);

/** A report of sizes alone has no signal. @param {ModelReport} total */
const modelSqnr = ({ squared_signal, squared_error }) =>
  squared_signal && !squared_error
    ? "exact"
    : decibels(squared_signal ? 10 * Math.log10(squared_signal / squared_error) : null);

/** @param {TensorReport[]} tensors */
function showTensorLosses(tensors) {
  element("each-tensor").hidden = !tensors.length;
  const converted = tensors.filter((tensor) => tensor.converted);
  converted.sort((a, b) => (a.sqnr_db ?? 999) - (b.sqnr_db ?? 999));
  element("converted-count").textContent = `Converted, with the worst first: ${converted.length}`;
  const losses = converted.map(({ name, sqnr_db }) => ({ label: name, cells: [decibels(sqnr_db)] }));
  showTable("converted", ["Tensor", "Signal to noise"], losses);
  const left = tensors.filter((tensor) => !tensor.converted);
  element("left-count").textContent = `Left as they are: ${left.length}`;
  const reasons = left.map(({ name, reason = "" }) => ({ label: name, cells: [reason] }));
  showTable("left", ["Tensor", "Why"], reasons);
}

/** @param {Model} model */
function describeModel({ files, folder, isGguf }) {
  const inAll = Number(files[0].name.match(/-of-(\d+)\.\w+$/)?.[1] ?? 1);
  const what = folder || isGguf || inAll === 1 ? "a model" : `1 of a model's ${inAll} shards`;
  return `${files.length > 1 ? `${files.length} files` : files[0].name} → ${what}`;
}

/** @param {SchemeTrial} trial */
function cellsOf({ scheme, total, refusal }) {
  if (refusal) return [refusal.message.split("; ")[0]]; // the other rows are the advice
  if (!total) return [scheme.needs_importance ? "The model must be measured first" : "Only the command can try this"];
  return [spellBytes(total.bytes_out), `${Math.round((100 * total.bytes_out) / total.bytes_in)}%`, modelSqnr(total)];
}

/** @param {SchemeTrial} trial @param {SchemeTrial} [chosen] @returns {Row} */
function schemeRow(trial, chosen) {
  const { scheme, group_size, runtime } = trial.query;
  return {
    label: group_size && trial.total ? `${scheme}, groups of ${group_size}` : scheme,
    badge: trial.refusal ? "refused" : runtime && !field("runtime").value ? `${runtime} only` : "",
    cells: cellsOf(trial),
    isChosen: trial === chosen,
    choose: trial.refusal ? undefined : () => chooseSettings(["scheme", "size"], { scheme }),
  };
}

/** The user's choice, or else the most usual one that works. @param {SchemeTrial[]} trials */
function chooseTrial(trials) {
  const working = trials.filter(({ scheme, refusal }) => !refusal && !scheme.needs_importance);
  /** @param {SchemeTrial} trial */
  const merit = ({ query }) => 2 * Number(!query.runtime) + Number(USUAL_SCHEMES.includes(query.scheme));
  const wanted = trials.find(({ scheme }) => scheme.name === field("scheme").value);
  if (!working.length) throw wanted?.refusal ?? trials.find(({ refusal }) => refusal)?.refusal;
  return wanted ?? working.sort((a, b) => merit(b) - merit(a))[0];
}

/** The size in the form, as the command spells it; or nothing. @param {number} weights */
function sizeInForm(weights) {
  const { size } = valuesOf(["size"]);
  if (!size) return "";
  const [, number, unit] = size.toUpperCase().match(/^(\d+\.?\d*)\s*(?:([KMG])I?)?B?$/) ?? [];
  if (!number) throw new Error("“Size” must be like 800M or 4.5G, with a point for decimals.");
  const least = (weights * FEWEST_BITS) / 8;
  if (Number(number) * 1024 ** " KMG".indexOf(unit ?? " ") < least)
    throw new Error(`“Size” is too small. No type takes this model below ${spellBytes(least)}.`);
  return number + (unit ?? "");
}

/** @param {{ shape: number[] }[]} tensors */
const countWeights = (tensors) => tensors.reduce((sum, { shape }) => sum + shape.reduce((a, b) => a * b, 1), 0);

/** @param {Model} model @param {string} size @param {Scheme} scheme @returns {Shown} */
function showGgufCommands(model, size, scheme) {
  const exports = ggufCommands(model, size ? { size } : { scheme: scheme.name }, !!size || scheme.needs_importance);
  showTerms("figures", {});
  showTensorLosses([]);
  const remark = size ? " If the size cannot be reached, convert names the least that can." : "";
  return {
    summary: `${describeModel(model)} in ${size || scheme.name}`,
    ...exports,
    note: exports.note + remark,
    downloads: [],
  };
}

/** The server sees one shard at a time, and GGUF is made of a whole folder. @param {Model} model @param {Scheme[]} schemes */
async function showFolderAsGguf(model, schemes) {
  let weights = 0;
  for (const file of model.files) weights += countWeights(Object.values((await readSafetensors(file))?.tensors ?? {}));
  const wanted = field("scheme").value;
  const scheme = schemes.find(({ name }) => (wanted ? name === wanted : USUAL_SCHEMES.includes(name))) ?? schemes[0];
  const note =
    "The page cannot try a folder as GGUF. Choose a scheme or type a size, and add --dry-run to the command for its figures.";
  showChoices("Which scheme?", [], [], note);
  return showGgufCommands(model, sizeInForm(weights), scheme);
}

/** Sets the model's fields up for its container, and gives that container's schemes. @param {Model} model */
function schemesFor(model) {
  const obstacle = model.folder ? whyNoGguf(model.folder) : "";
  element("container-field").hidden = !model.folder;
  element("container-note").textContent = obstacle && `quantd makes no GGUF of this folder, as ${obstacle}.`;
  menu("container").options[1].disabled = !!obstacle;
  const isGguf = !!model.isGguf || field("container").value === "GGUF";
  document.body.classList.toggle("gguf", isGguf);
  const schemes = server.schemes.filter(
    ({ name, container }) => (container === "GGUF") === isGguf && !/^B?F16$/.test(name),
  );
  const wanted = field("scheme").value;
  menu("scheme").replaceChildren(new Option("The usual one", ""));
  addOptions(
    "scheme",
    schemes.map(({ name }) => name),
    wanted,
  );
  field("size").disabled = !isGguf;
  field("scheme").disabled = !!valuesOf(["size"]).size;
  return schemes;
}

/** @param {Model} model @param {AbortSignal} signal @returns {Promise<Shown>} */
async function showModel(model, signal) {
  const schemes = schemesFor(model);
  if (model.folder && field("container").value === "GGUF") return showFolderAsGguf(model, schemes);
  if (!model.folder && !model.isGguf && isOverLimit(model))
    throw new Error(
      `${model.files[0].name} is over this server's limit. Drop the model's whole folder, or pick one tensor.`,
    );
  say("Finding each scheme's size…");
  /** @type {SchemeTrial[]} */
  const trials = [];
  for (const scheme of schemes) trials.push(await planScheme(model, scheme, signal));
  const tensors = trials.find(({ total }) => total)?.total?.tensors;
  if (tensors && !tensors.some(({ converted }) => converted))
    throw new Error(`${model.files[0].name} has no layer that quantd converts. You can pick one of its tensors.`);
  const [chosen, size] = [chooseTrial(trials), sizeInForm(countWeights(tensors ?? []))];
  say(`Trying ${chosen.scheme.name} on the weights…`);
  await measureScheme(model, chosen, signal);
  if (chosen.refusal) throw chosen.refusal;

  const note =
    (isOverLimit(model)
      ? `A file is over this server's limit of ${spellBytes(server.limits.max_body)}, so there are only sizes. `
      : "") +
    (chosen.total || chosen.scheme.needs_importance
      ? ""
      : "This scheme needs several shards at once. Add --dry-run to the command for its figures. ") +
    "Press a row to use it. Signal to noise is of the weights, and does not tell how well the model still predicts. " +
    "8 bits change little. In fewer, run quantd measure first, and add --importance.";
  const rows = trials.map((trial) => schemeRow(trial, size ? undefined : chosen));
  showChoices("Which scheme?", ["Scheme", "Size", "Share", "Signal to noise"], rows, note);
  async function finish() {
    for (const [row, trial] of trials.entries()) {
      await measureScheme(model, trial, signal);
      signal.throwIfAborted();
      showCells("choices", row, cellsOf(trial));
    }
  }
  if (size || chosen.scheme.needs_importance) return { ...showGgufCommands(model, size, chosen.scheme), finish };
  const { total } = chosen;
  showTerms(
    "figures",
    total
      ? {
          "Tensors before": spellBytes(total.bytes_in),
          "Tensors after": spellBytes(total.bytes_out),
          "Signal to noise": modelSqnr(total),
        }
      : {},
  );
  showTensorLosses(total?.tensors ?? []);
  const exports = modelExports(model, chosen.query, !!total && !isOverLimit(model));
  return { summary: `${describeModel(model)} in ${chosen.scheme.name}`, ...exports, finish };
}
