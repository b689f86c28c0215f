// What a file or text is, and how to post it.

/**
 * @typedef {{ dtype: string, shape: number[], data_offsets: number[] }} TensorEntry
 * @typedef {object} Input
 * @property {File} file
 * @property {string} [text] All of it, if it exists only in the browser.
 * @property {string} [type] Its media type, if the server cannot tell.
 * @property {Record<string, TensorEntry>} [tensors]
 * @property {{ input_path: string, id_path: string }} [paths]
 */

const [HEAD_BYTES, LARGEST_TABLE, LARGEST_PARSED] = [1 << 20, 8 << 20, 64 << 20];
const READABLE = "The page reads npy, safetensors, JSON, JSON Lines and CSV.";

/**
 * Null for any other kind of file, and for a broken one, whose fault the server will name.
 * @param {Blob} file
 * @returns {Promise<{ tensors: Record<string, TensorEntry>, metadata: Query, data: Blob } | null>}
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

/** @param {string} text */
function parsedOrNull(text) {
  try {
    return JSON.parse(text.replace(/-?\b(NaN|Infinity)\b/g, "0"));
  } catch {
    return null;
  }
}

/** Every path that leads to numbers, or to an embedding in base64. @param {unknown} value @returns {string[]} */
function pathsToRows(value, path = "") {
  if (Array.isArray(value)) return typeof value[0] === "number" ? [path] : pathsToRows(value[0], path);
  if (typeof value === "string") return /(embeddings?|vector)$/i.test(path) ? [path] : [];
  return Object.entries(value ?? {}).flatMap(([name, inner]) => pathsToRows(inner, path ? `${path}.${name}` : name));
}

/** @param {File} file @param {string} head @returns {Promise<Input>} */
async function describeJson(file, head) {
  const [, firstLine, next] = head.match(/^\s*(.*)\s*(\S?)/) ?? [];
  const line = next ? parsedOrNull(firstLine) : null;
  const value = line ?? (file.size <= LARGEST_PARSED ? parsedOrNull(await file.text()) : null);
  const found = pathsToRows(value);
  const isRequest = !line && found.some((path) => /^(inputs?|instances)$/i.test(path));
  const likeliest = [/float$/, /embed|vector/i, /^/].flatMap((pattern) => found.filter((path) => pattern.test(path)));
  const id_path = ["custom_id", "id", "_id"].find((name) => line?.[name] !== undefined) ?? "";
  return {
    file,
    type: line ? "application/x-ndjson" : undefined,
    paths: { input_path: isRequest ? "" : (likeliest[0] ?? ""), id_path },
  };
}

/** @param {string} text @param {string} name @returns {Promise<Input>} */
async function textInput(text, name) {
  text = numbersToJson(text);
  return { ...(await describeJson(new File([text], name), text)), text };
}

/** @param {File} file @returns {Promise<Input>} */
async function fileInput(file) {
  const head = await file.slice(0, HEAD_BYTES).text();
  if (!head.trim()) throw new Error(`${file.name} is empty. Choose another file.`);
  const tensors = (await readSafetensors(file))?.tensors;
  if (tensors || head.startsWith("NUMPY", 1) || /\.safetensors$/i.test(file.name)) return { file, tensors };
  if (head.startsWith("PK"))
    throw new Error(
      `${file.name} is an archive, as npz and .pt files are. Save one array with numpy.save, and drop that.`,
    );
  if (file.type.startsWith("image/"))
    throw new Error(`${file.name} is an image. To quantize its pixels, save them with numpy.save, and drop that.`);
  if (/[\0-\x08\uFFFD]/.test(head.slice(0, 1000)))
    throw new Error(`${file.name} is not a known kind of file. ${READABLE}`);
  if (/^\s*[[{]/.test(head) && !/\.(txt|csv)$/i.test(file.name)) return describeJson(file, head);
  if (file.size > LARGEST_TABLE)
    throw new Error(`${file.name} is a table of over 8 MiB. Save it with numpy.save instead.`);
  return textInput(await file.text(), file.name);
}
