// Where the rows are in somebody's JSON. The page reads only names here: the service reads the numbers.

/** @typedef {{ keys: string[], paths: string[], integerPaths: string[], isLines: boolean }} Outline */

const JSON_MARKS = /"([^"\\]*(?:\\.[^"\\]*)*)"(\s*:)?|\[\s*[-\dNI]|[[\]{}]/g;
const QUANTIZED_NAME = /(^|\.)u?(int8|binary)$/i;
/** From the surest down. */
const ROW_NAMES = [/(^|\.)float_?$/i, /(^|\.)base64$/i, /(embed|vector|dense)[^.]*(\.values?)?$/i, /^(values|data)$/i];
/** So many whole numbers in a row are not an embedding's floats. */
const INTEGER_LIST = /^\[(\s*-?\d+\s*[,\]]){8}/;

/**
 * The outermost keys of the first value, and its paths to numbers or base64. The text may be cut off.
 * @param {string} text
 * @returns {Outline}
 */
function outlineOf(text) {
  /** The latest key at each depth. A list has none. @type {string[]} */
  const names = [];
  const [keys, paths, integerPaths] = [new Set(), new Set(), new Set()];
  const here = () => names.filter(Boolean).join(".");
  let isLines = false;
  for (const { 0: mark, 1: string, 2: colon, index } of text.matchAll(JSON_MARKS)) {
    if (colon) {
      names[names.length - 1] = string;
      if (names.length === 1) keys.add(string);
    } else if (string !== undefined) {
      if (ROW_NAMES.some((name) => name.test(here())) && /^[\w+/\\=]{16,}$/.test(string)) paths.add(here());
    } else if (mark === "]" || mark === "}") {
      names.pop();
      if (names.length) continue;
      isLines = /^[ \t\r]*\n\s*\S/.test(text.slice(index + 1, index + 100));
      break;
    } else {
      if (mark.length > 1 && !paths.has(here())) {
        paths.add(here());
        if (INTEGER_LIST.test(text.slice(index, index + 500))) integerPaths.add(here());
      }
      names.push("");
    }
  }
  return { keys: [...keys], paths: [...paths], integerPaths: [...integerPaths], isLines };
}

/**
 * The path to the rows, or why the user must give it.
 * @param {Outline} outline
 * @returns {{ path: string, doubt?: string }}
 */
function pathToRows({ keys, paths, integerPaths }) {
  const floats = paths.filter((path) => !QUANTIZED_NAME.test(path) && !/sparse|(^|\.)(metadata|payload)\./i.test(path));
  const named = ROW_NAMES.map((name) => floats.filter((path) => name.test(path))).find((found) => found.length);
  if (named?.length === 1 && integerPaths.includes(named[0]))
    return {
      path: "",
      doubt: `has whole numbers at ${named[0]}, which look like codes. Ask for floats, or type that in “Path to the rows”.`,
    };
  if (named?.length === 1) return { path: named[0] };
  if (!paths.length && keys.some((key) => /^(errors?|detail|message)$/.test(key)))
    return { path: keys.includes("custom_id") ? "response.body.data.embedding" : "data.embedding" }; // the service then quotes the error
  if (!paths.length) return { path: "", doubt: "has no list of numbers." };
  if (paths.every((path) => QUANTIZED_NAME.test(path)))
    return { path: "", doubt: `has only codes, at ${paths.join(" and ")}. Ask the embedding service for floats.` };
  return {
    path: "",
    doubt: `has numbers at ${paths.slice(0, 9).join(", ")}. If your vectors are there, type their path in “Path to the rows”.`,
  };
}
