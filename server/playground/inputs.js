// What a file or a text is, and how to post it.

/**
 * @typedef {{ dtype: string, shape: number[], data_offsets: number[] }} TensorEntry
 * @typedef {{ tensors: Record<string, TensorEntry>, metadata: Query, data: Blob }} Safetensors
 * @typedef {object} Input
 * @property {File} file
 * @property {string} [text] All of it, if it exists only in the browser.
 * @property {string} [type] Its media type, if the server cannot tell.
 * @property {Safetensors} [contents]
 * @property {{ input_path: string, id_path: string, doubt?: string }} [paths]
 * @property {Query} [settings] Those that came in a request's JSON.
 * @property {Model} [model]
 * @property {number} [firstBytes] To send, in place of the whole file.
 */

const [HEAD_BYTES, LARGEST_TABLE, OUTLINED_BYTES] = [4096, 8 << 20, 64 << 20];
const READABLE = "The page reads npy, safetensors, GGUF, JSON, JSON Lines and CSV.";
// prettier-ignore
const SETTINGS = [
  "T", "mode", "axis", "block_size", "min_range", "max_range", "ensure_minimum_range", "symmetric", "narrow_range", "round_mode",
];
const INPUT_NAME = /^(inputs?|instances)$/i;
/** The members of a request that say what its tensor is, and so may stay in it. */
const OF_THE_TENSOR = /^(shape|name|input_dtype)$/i;

/** Files that come by mistake: by their name, and what to do. @type {[RegExp, string][]} */
const MISTAKES = [
  [/\.(xlsx?|ods|numbers)$/i, "is a spreadsheet. Save it as CSV, or copy its cells and paste them."],
  [/\.(npz|pt|pth|zip)$/i, "is an archive. Save one array with numpy.save, and drop that."],
  [/\.(png|jpe?g|gif|webp|bmp|tiff?)$/i, "is an image. To quantize its pixels, save them with numpy.save."],
  [/config\.json$/i, "is a model's configuration, and has no weights. Drop the model's whole folder."],
];

/**
 * Null for any other kind of file, and for a broken one, whose fault the server will name.
 * @param {Blob} file
 * @returns {Promise<Safetensors | null>}
 */
async function readSafetensors(file) {
  try {
    const length = Number(new DataView(await file.slice(0, 8).arrayBuffer()).getBigUint64(0, true));
    if (length > file.size) return null;
    const { __metadata__, ...tensors } = JSON.parse(await file.slice(8, 8 + length).text());
    return { tensors, metadata: __metadata__, data: file.slice(8 + length) };
  } catch {
    return null;
  }
}

/** What to upload: of a checkpoint, a file with just the tensor that is named. @param {Input} input @param {string} name */
function bodyOf({ file, contents, firstBytes }, name) {
  if (firstBytes) return file.slice(0, firstBytes);
  const entry = contents?.tensors[name];
  if (!entry?.data_offsets) return file;
  const [begin, end] = entry.data_offsets;
  const header = new Blob([JSON.stringify({ [name]: { ...entry, data_offsets: [0, end - begin] } })]);
  return new Blob([new BigUint64Array([BigInt(header.size)]), header, contents?.data.slice(begin, end) ?? ""]);
}

/** @param {string} text */
function parsedOrNull(text) {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}

/**
 * A request's own settings go into the form. One that stayed in the body would bend every trial, and be missing from a profile.
 * @param {File} file
 * @param {string} text
 * @param {string[]} keys
 * @returns {Input}
 */
function requestInput(file, text, keys) {
  const given = keys.filter((key) => !INPUT_NAME.test(key) && !OF_THE_TENSOR.test(key));
  if (!given.length) return { file };
  const request = text.length <= LARGEST_TABLE ? parsedOrNull(text) : null;
  if (!request)
    throw new Error(`The page takes settings only from plain JSON of up to 8 MiB. Remove ${given.join(", ")}.`);
  /** @type {Query} */
  const settings = {};
  for (const key of given) {
    const name = SETTINGS.find((setting) => setting.toLowerCase() === key.toLowerCase());
    if (name) settings[name] = String(request[key] ?? "");
    else if (key !== "format")
      throw new Error(`The page has no field for the request's “${key}”. Remove it, or use curl.`);
    delete request[key];
  }
  text = JSON.stringify(request);
  return { file: new File([text], file.name), text, settings };
}

/** @param {File} file @returns {Promise<Input>} */
async function jsonInput(file) {
  const text = await file.slice(0, OUTLINED_BYTES).text();
  const outline = outlineOf(text);
  const isLines = outline.isLines || /\.(jsonl|ndjson)$/i.test(file.name);
  if (!isLines && outline.paths.some((path) => INPUT_NAME.test(path))) return requestInput(file, text, outline.keys);
  const type = isLines ? "application/x-ndjson" : undefined;
  if (!text.includes("{")) return { file, type };
  const { path, doubt } = pathToRows(outline);
  const id_path = isLines ? ["custom_id", "id", "_id"].find((name) => outline.keys.includes(name)) : "";
  return { file, type, paths: { input_path: path, id_path: id_path ?? "", doubt } };
}

/** @param {string} text @param {string} name @returns {Promise<Input>} */
async function textInput(text, name) {
  text = numbersToJson(text);
  return { text, ...(await jsonInput(new File([text], name))) };
}

/** @param {File} file @returns {Promise<Input>} */
async function fileInput(file) {
  const head = await file.slice(0, HEAD_BYTES).text();
  if (!head.trim()) throw new Error(`${file.name} is empty. Choose another file.`);
  if (head.startsWith("GGUF")) return { file, model: { files: [file], isGguf: true } };
  if (head.startsWith("version https://git-lfs"))
    throw new Error(`${file.name} is only a Git LFS pointer. Fetch the real file with git lfs pull.`);
  const contents = await readSafetensors(file);
  if (contents?.metadata?.["quantd.T"] && contents.tensors.output)
    throw new Error(`${file.name} holds codes already. Drop the floats that they came from.`);
  if (contents) {
    const names = Object.keys(contents.tensors);
    const isModel = names.length > 1 && names.some((name) => name.endsWith(".weight"));
    return { file, contents, model: isModel ? { files: [file] } : undefined };
  }
  if (head.startsWith("NUMPY", 1) || /\.safetensors$/i.test(file.name)) return { file };
  const mistake = MISTAKES.find(([name]) => name.test(file.name));
  if (mistake) throw new Error(`${file.name} ${mistake[1]}`);
  if (/[\0-\x08\uFFFD]/.test(head.slice(0, 1000)))
    throw new Error(`${file.name} is not a known kind of file. ${READABLE}`);
  if (/^\s*[[{]/.test(head) && !/\.(txt|csv)$/i.test(file.name)) return jsonInput(file);
  if (file.size > LARGEST_TABLE)
    throw new Error(`${file.name} is a table of over 8 MiB. Save it with numpy.save instead.`);
  return textInput(await file.text(), file.name);
}
