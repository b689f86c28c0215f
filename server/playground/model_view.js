// A model's size in each scheme, the loss of each tensor, and the command that converts it.

/**
 * @typedef {{ name: string, converted: boolean, sqnr_db?: number | null, reason?: string }} TensorReport
 * @typedef {{ bytes_in: number, bytes_out: number, squared_signal: number, squared_error: number, tensors: TensorReport[] }} ModelReport
 * @typedef {NonNullable<Input["model"]>} Model
 */

const GROUP_SIZES = ["128", "64", "32"];
/** What the server says of itself. @type {{ folderSchemes: string[], ggufSchemes: string[], maxBody: number }} */
const server = { folderSchemes: [], ggufSchemes: [], maxBody: 0 };

/** @param {number} bytes */
const spellBytes = (bytes) => (bytes < 1e6 ? `${figure(bytes / 1e3)} kB` : `${figure(bytes / 1e6)} MB`);

/** @param {ModelReport} total */
const modelSqnr = ({ squared_signal, squared_error }) =>
  squared_error ? decibels(10 * Math.log10(squared_signal / squared_error)) : "exact";

/** @param {Model} model */
const isOverLimit = ({ files }) => files.some(({ size }) => size > server.maxBody);

/** The sum of the shards' reports, or null if only the command can make it. @param {Model} model @param {Query} query @param {AbortSignal} signal */
async function tryShards(model, query, signal) {
  if (isOverLimit(model)) return null;
  const schemes = [...menu("scheme").options].map(({ value }) => value);
  /** @type {ModelReport} */
  const total = { bytes_in: 0, bytes_out: 0, squared_signal: 0, squared_error: 0, tensors: [] };
  for (const file of model.files) {
    say(`Trying ${query.scheme}, scheme ${schemes.indexOf(query.scheme) + 1} of ${schemes.length}, on ${file.name}…`);
    const call = { input: { file }, operation: "quantize_checkpoint", query: { ...query, format: "json" } };
    const part = await tryReport(call, signal);
    if (part instanceof Refusal) return part.needsWholeModel && hasAllShards(model) ? null : part;
    for (const sum of /** @type {const} */ (["bytes_in", "bytes_out", "squared_signal", "squared_error"]))
      total[sum] += part[sum];
    total.tensors = total.tensors.concat(part.tensors);
  }
  return total;
}

/** Without a group size, it takes the largest that fits, as the command does. @param {Model} model @param {string} scheme @param {AbortSignal} signal */
async function tryScheme(model, scheme, signal) {
  const { group_size, ...options } = model.isGguf ? {} : valuesOf(["group_size", "runtime", "model_type"]);
  const sizes = /^W\dA16/.test(scheme) ? (group_size ? [group_size] : GROUP_SIZES) : [""];
  for (let i = 0; ; i++) {
    /** @type {Query} */
    const query = { scheme, group_size: sizes[i], ...options };
    const total = await tryShards(model, query, signal);
    if (!total) return { query: { ...query, group_size: sizes[i] && group_size }, total };
    if (!(total instanceof Refusal) || i === sizes.length - 1) return { query, total };
  }
}

/** @param {TensorReport[]} tensors */
function showTensorLosses(tensors) {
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
const shardsInAll = ({ files }) => Number(files[0].name.match(/-of-(\d+)\.\w+$/)?.[1] ?? 1);

/** @param {Model} model */
const hasAllShards = (model) => model.files.length >= shardsInAll(model);

/** @param {Model} model */
const describeModel = (model) =>
  hasAllShards(model) ? "a model" : `${model.files.length} of a model's ${shardsInAll(model)} shards`;

/** @param {Model} model @param {Query} query @returns {Omit<Shown, "summary">} */
function modelExports(model, query) {
  const {
    files: [file],
    isGguf,
    type,
  } = model;
  if (isGguf) {
    const name = `${file.name.replace(/([-.](bf16|f16|f32))?\.gguf$/i, "")}-${query.scheme}.gguf`;
    const make = () => post({ input: { file }, operation: "quantize_checkpoint", query });
    return {
      command: `quantd convert ${shellWord(`./${file.name}`)} ${shellWord(`./${name}`)} --scheme ${query.scheme}`,
      note: `Run it in the folder of ${file.name}. llama.cpp loads the result as it is.`,
      downloads: isOverLimit(model) ? [] : [{ label: "Download model", name, make }],
    };
  }
  const options = Object.entries(query)
    .filter(([name, value]) => value && !(name === "runtime" && value === "both"))
    .filter(([name, value]) => !(name === "model_type" && value === type))
    .map(([name, value]) => `--${name.replace("_", "-")} ${/^\w+$/.test(value) ? value : shellWord(value)}`);
  return {
    command: `quantd convert . "$PWD-${query.scheme}" ${options.join(" ")}`,
    note:
      "Run it in the model's folder. It writes a new folder beside that one, with the configuration that a loader needs. " +
      "For llama.cpp, use: quantd convert . ../model.gguf --scheme Q4_K_M",
    downloads: [],
  };
}

/** @param {Model} model @param {string} scheme @param {AbortSignal} signal @returns {Promise<Row>} */
async function schemeRow(model, scheme, signal) {
  const { query, total } = await tryScheme(model, scheme, signal);
  if (total instanceof Refusal) return { label: scheme, cells: [total.message.split("; ")[0]] };
  return {
    label: query.group_size ? `${scheme}, groups of ${query.group_size}` : scheme,
    cells: total
      ? [spellBytes(total.bytes_out), `${Math.round((100 * total.bytes_out) / total.bytes_in)}%`, modelSqnr(total)]
      : ["Only the command can try this"],
    isChosen: scheme === field("scheme").value,
    choose: () => chooseSettings(["scheme"], { scheme }),
  };
}

/** @param {Model} model */
const whyUnmeasured = (model) =>
  (isOverLimit(model)
    ? `A file is over this server's limit of ${spellBytes(server.maxBody)}, so the page has not tried the model. `
    : "This scheme needs several shards at once, so the page has not tried it. ") +
  "The command has no such limit. Add --dry-run to it for the sizes and the loss. ";

/** @param {Model} model @param {AbortSignal} signal @returns {Promise<Shown>} */
async function showModel(model, signal) {
  const chosen = field("scheme").value;
  const { query, total } = await tryScheme(model, chosen, signal);
  if (total instanceof Refusal) throw total;
  if (total && !total.tensors.some(({ converted }) => converted))
    throw new Error(`${model.files[0].name} has no layer that quantd converts. You can pick one of its tensors.`);
  const rows = [];
  for (const { value: scheme } of menu("scheme").options) rows.push(await schemeRow(model, scheme, signal));
  showTerms("figures", {
    "Tensors before": total ? spellBytes(total.bytes_in) : "–",
    "Tensors after": total ? spellBytes(total.bytes_out) : "–",
    "Signal to noise": total ? modelSqnr(total) : "–",
  });
  const note =
    (total ? "" : whyUnmeasured(model)) +
    "Press a row to use it. Signal to noise is of the weights, and does not tell how well the model still predicts. " +
    "8 bits change little. In 4 bits, add --importance with a file from llama-imatrix, and test the result.";
  showChoices("Which scheme?", ["Scheme", "Size", "Share", "Signal to noise"], rows, note);
  element("each-tensor").hidden = !total;
  showTensorLosses(total?.tensors ?? []);
  const names = model.files.length > 1 ? `${model.files.length} files` : model.files[0].name;
  return { summary: `${names} → ${describeModel(model)} in ${chosen}`, ...modelExports(model, query) };
}
