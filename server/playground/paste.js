// Numbers as spreadsheets, NumPy and PyTorch print them. Text with two readings is refused, never guessed at.

const MARKS_ARE_AMBIGUOUS =
  "A comma or space inside these numbers may be a decimal mark, a thousands mark or a separator. " +
  "Write each number like 1234.5, with a comma and a space between numbers.";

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
  const isWrapped = /^[<a-z_].*[(=]$/is.test(before) && /^(,.*)?\)?>?$/s.test(after);
  if (!isWrapped && before + after) throw new Error("There is text outside the brackets, or a bracket is missing.");
  const lists = text.slice(start, end).replace(/(?:np|numpy)\.\w+\(([^()[\]]*)\)/g, "$1");
  const [hasCommas, hasBareGaps] = [lists.includes(","), /[\w.]\s+[-+\w.]/.test(lists)];
  if (hasCommas && hasBareGaps) throw new Error(MARKS_ARE_AMBIGUOUS);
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

/** @param {string} text */
function tableToJson(text) {
  const lines = text
    .replace(/^( *\n)+/, "")
    .replace(/(\n *)+$/, "")
    .split("\n");
  const gap = lines.length > 1 ? "[, ]" : ",";
  const oneNumber = new RegExp(`^ *[-+]?(\\d{1,3}(${gap}\\d{3})+([.,]\\d*)?|[\\d.]*,?\\d+)(e[-+]?\\d+)? *$`, "i");
  const mayBeOneColumn = lines.every((line) => oneNumber.test(line)) && /\d[, ]\d/.test(text);
  if (mayBeOneColumn || /"[^"\n,]*\d,\d[^"\n]*"|\d[\u00a0\u202f]\d/.test(text)) throw new Error(MARKS_ARE_AMBIGUOUS);

  const separator = ["\t", ";", ","].find((mark) => text.includes(mark));
  const rows = lines.map((line, i) =>
    (separator ? line.split(separator) : line.trim().split(/\s+/)).map((cell) =>
      spellNumber(cell.trim().replace(/^"(.*)"$/, "$1"), `Row ${i + 1}`),
    ),
  );
  const odd = rows.findIndex((row) => row.length !== rows[0].length);
  if (odd >= 0) throw new Error(`Row ${odd + 1} has ${rows[odd].length} numbers, but row 1 has ${rows[0].length}.`);
  return `[${rows.length > 1 && rows[0].length > 1 ? rows.map((row) => `[${row}]`) : rows}]`;
}

/** JSON objects stay as they are. @param {string} text */
function numbersToJson(text) {
  if (/^\s*(\[\s*)?\{/.test(text)) return text.trim();
  text = text
    .replace(/^\uFEFF/, "")
    .replace(/\r\n?/g, "\n")
    .replaceAll("−", "-");
  return text.includes("[") ? bracketsToJson(text) : tableToJson(text);
}
