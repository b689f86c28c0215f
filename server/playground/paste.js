// Numbers as spreadsheets, NumPy and PyTorch print them. Text with two readings is refused, never guessed at.

const MARKS_ARE_AMBIGUOUS =
  "A comma or space inside these numbers may be a decimal mark, a thousands mark or a separator. " +
  "Write decimals with a point, as in 1234.5, and leave out thousands marks. Put a space after any comma that is left.";

/** Like 0,5 or 1,234.50 or 1.234,5. */
const ONE_NUMBER_WITH_COMMAS = /^[-+]?(\d+,\d+|[1-9]\d{0,2}((,\d{3})+(\.\d*)?|(\.\d{3})+,\d+))(e[-+]?\d+)?$/i;

/** The calls that only hold their numbers. Others, such as np.log, would change them. */
const HOLDER = String.raw`(?:\w+\.)*(?:\w*array|\w*tensor|constant|matrix|c|(?:b?float|u?int)\d*)\(`;

/** Refuses text in which each comma between two digits could lie within a number. @param {string} text */
function checkCommas(text) {
  const words = text.split(/,?[\s;"]+|,$/).filter((word) => /\d,\d/.test(word));
  if (words.length && words.every((word) => ONE_NUMBER_WITH_COMMAS.test(word))) throw new Error(MARKS_ARE_AMBIGUOUS);
}

/** @param {string} word @param {string} place */
function spellNumber(word, place) {
  if (!word) throw new Error(`${place} has an empty cell. Fill it in, or remove its row.`);
  if (/^[-+]?nan$/i.test(word)) return "NaN";
  if (/^[-+]?inf(inity)?$/i.test(word)) return word.startsWith("-") ? "-Infinity" : "Infinity";
  if (/^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i.test(word)) return String(Number(word));
  if (/\d[\s,']\d/.test(word)) throw new Error(MARKS_ARE_AMBIGUOUS);
  throw new Error(`${place} has “${word.slice(0, 30)}”, which is not a number. Remove any headings, labels and units.`);
}

/** Lists at any depth, with commas or without. Several in a row are the rows of one. @param {string} text */
function bracketsToJson(text) {
  if (/\.\.\.|…/.test(text))
    throw new Error(
      "This print-out is shortened with “...”, so values are missing. Drop a file from numpy.save instead.",
    );
  const [start, end] = [text.indexOf("["), text.lastIndexOf("]") + 1];
  const [before, after] = [text.slice(0, start).trim(), text.slice(end).trim()];
  const opens = new RegExp(String.raw`^(?:[<a-z_].*[\s=:])?${HOLDER}$|^[a-z_][\w.]*\s*=$`, "is");
  const isWrapped = opens.test(before) && /^(,[^*/+@]*[)>]|\)>?)?;?$/.test(after);
  if (!isWrapped && before + after)
    throw new Error("There is text outside the brackets, or a bracket is missing. Paste the values alone.");
  const innerCall = new RegExp(String.raw`\b${HOLDER}(\[[^()]*\]|[^()[\],]*)(?:,\s*dtype=[\w.]+)?\)`, "gi");
  const lists = text.slice(start, end).replace(innerCall, "$1");
  const matlabRows = lists.match(/^\[([^[\]]*;[^[\]]*)\]$/)?.[1];
  if (matlabRows) return tableToJson(matlabRows.replace(/;\s*/g, "\n"));
  const [hasCommas, hasBareGaps] = [lists.includes(","), /[\w.]\s+[-+\w.]/.test(lists)];
  if (hasCommas && hasBareGaps) throw new Error(MARKS_ARE_AMBIGUOUS);
  for (const [, inside] of lists.matchAll(/\[([^[\]]*)\]/g)) if (/,\s+\S/.test(inside)) checkCommas(inside);
  if (/[[,]\s*,/.test(lists)) spellNumber("", "A list");

  let [json, previous, depth, outermost] = ["", "[", 0, 0];
  for (const token of lists.match(/[[\]]|[^\s,[\]]+/g) ?? []) {
    if (token !== "]" && previous !== "[") json += ",";
    previous = token;
    if (depth === 0) outermost++;
    depth += token === "[" ? 1 : token === "]" ? -1 : 0;
    if (depth < 0) break;
    json += "[]".includes(token) ? token : spellNumber(token, "A list");
  }
  if (depth) throw new Error("The brackets do not match.");
  return outermost > 1 ? `[${json}]` : json;
}

/** pandas numbers the rows and columns that have no names. @param {string[][]} rows */
function checkNotNumbered(rows) {
  if (rows.length < 2 || rows[0].length < 2 || rows.flat().every((cell) => /^[-+]?\d+$/.test(cell))) return;
  const edges = { "The first row": rows[0], "The first column": rows.map(([first]) => first) };
  for (const [name, cells] of Object.entries(edges)) {
    const start = cells[0] === "1" && cells.length > 2 ? 1 : 0;
    if (cells.every((cell, i) => cell === String(start + i)))
      throw new Error(
        `${name} counts up from ${start}, as headings or an index do. Remove it. If it is data, write its ${start} as ${start}.0.`,
      );
  }
}

/** @param {string} text */
function tableToJson(text) {
  let lines = text
    .replace(/^( *\n)+/, "")
    .replace(/(\n *)+$/, "")
    .split("\n");
  const hasThousandsGaps = (/** @type {string} */ line) => /^ *[-+]?\d{1,3}( \d{3})*(\.\d*)? *$/.test(line);
  if (lines.length > 1 && lines.every(hasThousandsGaps) && /\d \d/.test(text)) throw new Error(MARKS_ARE_AMBIGUOUS);
  if (lines.every((line) => /, *$/.test(line))) lines = lines.map((line) => line.replace(/, *$/, ""));
  else if (lines.slice(0, -1).every((line) => /, *$/.test(line))) lines = [lines.join(" ")]; // one list, wrapped

  const separator = ["\t", ";", ","].find((mark) => text.includes(mark));
  const cells = lines.map((line) =>
    (separator ? line.split(separator) : line.trim().split(/\s+/)).map((cell) => cell.trim().replace(/^"(.*)"$/, "$1")),
  );
  const rows = cells.map((row, i) => row.map((cell) => spellNumber(cell, `Row ${i + 1}`)));
  checkCommas(text);
  checkNotNumbered(cells);
  const odd = rows.findIndex((row) => row.length !== rows[0].length);
  if (odd >= 0) throw new Error(`Row ${odd + 1} has ${rows[odd].length} numbers, but row 1 has ${rows[0].length}.`);
  return `[${rows.length > 1 && rows[0].length > 1 ? rows.map((row) => `[${row}]`) : rows}]`;
}

/** The body of a curl command, with the parameters of its address among the members. @param {string} command @param {string} body */
function curlToJson(command, body) {
  const json = numbersToJson(body);
  const query = new URLSearchParams(command.match(/\/v1\/\w+\?([^\s'"]*)/)?.[1]);
  const members = JSON.stringify(Object.fromEntries(query)).slice(1, -1);
  if (!members) return json;
  return json.startsWith("{") ? `{${members},${json.slice(1)}` : `{${members},"input":${json}}`;
}

/** JSON objects stay as they are, for the service to read. @param {string} text @returns {string} */
function numbersToJson(text) {
  const body = text.match(/^\s*curl\s.*?\s(?:-d|--data\S*)\s+'([^']*)'/s)?.[1];
  if (body) return curlToJson(text, body);
  if (/^\s*(\[\s*)?\{/.test(text)) return text.trim();
  if (/\d[\u00a0\u2009\u202f]\d/.test(text)) throw new Error(MARKS_ARE_AMBIGUOUS);
  text = text
    .replace(/^\uFEFF/, "")
    .replace(/\r\n?/g, "\n")
    .replace(/[^\S\n\t]/g, " ")
    .replaceAll("−", "-");
  if (text.includes("[")) return bracketsToJson(text);
  const call = text.match(new RegExp(String.raw`^\s*(?:${HOLDER}|\()([^()=]*?)(?:,\s*\w+=.*)?\)\s*$`, "is"));
  return tableToJson(call?.[1] ?? text);
}
