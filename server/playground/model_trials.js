// Asking the server what each scheme makes of a model.

/**
 * @typedef {{ name: string, shape: number[], converted: boolean, sqnr_db?: number | null, reason?: string }} TensorReport
 * @typedef {{ bytes_in: number, bytes_out: number, squared_signal: number, squared_error: number, tensors: TensorReport[] }} ModelReport
 * @typedef {{ name: string, container: string, needs_importance: boolean, takes_group_size: boolean }} Scheme
 * @typedef {object} SchemeTrial With neither `total` nor `refusal`, only the command can tell.
 * @property {Scheme} scheme
 * @property {Query} query
 * @property {ModelReport} [total]
 * @property {Refusal} [refusal]
 */

const GROUP_SIZES = ["128", "64", "32"];
const LONGEST_HEADER = 128 << 20;

/** What the server says of itself. @type {{ schemes: Scheme[], gguf_families: { model_types: string[], classes: string[] }[], limits: { max_body: number } }} */
const server = { schemes: [], gguf_families: [], limits: { max_body: 0 } };

/** @param {Model} model */
const isOverLimit = ({ files }) => files.some(({ size }) => size > server.limits.max_body);

/** How much of each file's start the server needs for sizes alone. @type {WeakMap<File, number>} */
const headerBytes = new WeakMap();

/** The sum of the shards' reports. @param {Model} model @param {Query} query @param {AbortSignal} signal @returns {Promise<ModelReport | Refusal>} */
async function tryShards({ files }, query, signal) {
  /** @type {ModelReport} */
  const total = { bytes_in: 0, bytes_out: 0, squared_signal: 0, squared_error: 0, tensors: [] };
  for (const file of files) {
    if (!headerBytes.has(file)) {
      const data = (await readSafetensors(file))?.data;
      headerBytes.set(file, data ? file.size - data.size : Math.min(LONGEST_HEADER, server.limits.max_body));
    }
    const input = { file, firstBytes: query.sizes_only ? headerBytes.get(file) : undefined };
    const part = await tryReport(
      { input, operation: "quantize_checkpoint", query: { ...query, format: "json" } },
      signal,
    ).catch((error) => {
      throw Object.assign(error, { message: `${file.name}: ${error.message}` });
    });
    if (part instanceof Refusal)
      return files.length > 1
        ? Object.assign(new Refusal(`${file.name}: ${part.message}`), { needsWholeModel: part.needsWholeModel })
        : part;
    headerBytes.set(file, Math.min(file.size - part.bytes_in, headerBytes.get(file) ?? 0));
    for (const sum of /** @type {const} */ (["bytes_in", "bytes_out", "squared_signal", "squared_error"]))
      total[sum] += part[sum];
    total.tensors = total.tensors.concat(part.tensors);
  }
  return total;
}

/** The runtimes and group sizes that the form leaves open, with the most wanted first. @param {Model} model @param {Scheme} scheme @returns {Query[]} */
function queriesFor(model, scheme) {
  if (model.isGguf) return [{ scheme: scheme.name }];
  const { group_size, runtime, model_type } = valuesOf(["group_size", "runtime", "model_type"]);
  const sizes = scheme.takes_group_size ? (group_size ? [group_size] : GROUP_SIZES) : [""];
  const runtimes = runtime ? [runtime] : ["", "vllm", "transformers"];
  return runtimes.flatMap((runtime) =>
    sizes.map((group_size) => ({ scheme: scheme.name, group_size, runtime, model_type })),
  );
}

/** From the headers alone. @param {Model} model @param {Scheme} scheme @param {AbortSignal} signal @returns {Promise<SchemeTrial>} */
async function planScheme(model, scheme, signal) {
  const queries = queriesFor(model, scheme);
  if (scheme.needs_importance) return { scheme, query: queries[0] };
  let refusal;
  for (const query of queries) {
    const total = await tryShards(model, { ...query, sizes_only: "true" }, signal);
    if (!(total instanceof Refusal)) return { scheme, query, total };
    if (total.needsWholeModel && (model.folder || model.isGguf))
      return { scheme, query: { ...query, group_size: query.group_size && field("group_size").value } };
    if (!refusal || query.runtime !== "transformers") refusal = total; // what is left once vLLM alone is asked for
  }
  return { scheme, query: queries[0], refusal };
}

/** Adds the loss, which takes all of the weights. @param {Model} model @param {SchemeTrial} trial @param {AbortSignal} signal */
async function measureScheme(model, trial, signal) {
  if (!trial.total || isOverLimit(model)) return;
  const total = await tryShards(model, trial.query, signal);
  Object.assign(trial, total instanceof Refusal ? { total: undefined, refusal: total } : { total });
}

/** Why quantd convert would write no GGUF of a folder; or nothing. @param {NonNullable<Model["folder"]>} folder */
function whyNoGguf({ config, names }) {
  /** @param {string} type */
  const familyOf = (type) => server.gguf_families.find(({ model_types }) => model_types.includes(type));
  const type = (familyOf(config.model_type) && config.text_config?.model_type) || config.model_type;
  const family = familyOf(type);
  if (!family) return `it writes none of the type “${type ?? "unknown"}”`;
  const other = [config.architectures ?? []].flat().find((name) => !family.classes.includes(name));
  if (other) return `it writes none of a ${other}`;
  if (!names.includes("tokenizer.json") && !names.includes("tokenizer.model")) return "it has no tokenizer.json";
  return "";
}
