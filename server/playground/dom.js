// Finding the page's parts, and writing text into them.

/** @param {string} id */
const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** @param {string} id */
const field = (id) => /** @type {HTMLInputElement} */ (element(id));
/** @param {string} id */
const menu = (id) => /** @type {HTMLSelectElement} */ (element(id));

/** @param {number | null | undefined} value */
function figure(value) {
  if (value === null || value === undefined) return "–";
  const size = Math.abs(value);
  return size && (size < 1e-4 || size >= 1e7) ? value.toExponential(2) : String(Number(value.toPrecision(4)));
}

/** @param {number | null | undefined} value */
const decibels = (value) => (typeof value === "number" ? `${value.toFixed(1)} dB` : "–");

/** @param {string} tag @param {string} textContent */
const withText = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });

/** @param {string} id @param {Record<string, string>} terms */
function showTerms(id, terms) {
  element(id).replaceChildren();
  for (const [term, text] of Object.entries(terms))
    element(id).appendChild(withText("div", "")).append(withText("dt", term), withText("dd", text));
}

/**
 * @typedef {object} Row
 * @property {string} label
 * @property {string[]} cells A row with too few of them has a remark, which spans the rest.
 * @property {string} [badge]
 * @property {boolean} [isChosen]
 * @property {() => void} [choose] For a press on the row, whose label is then a button.
 */

/** @param {string} id @param {string[]} headings @param {Row[]} rows */
function showTable(id, headings, rows) {
  const table = /** @type {HTMLTableElement} */ (element(id));
  table.replaceChildren();
  table
    .createTHead()
    .insertRow()
    .append(...headings.map((text) => withText("th", text)));
  const body = table.createTBody();
  for (const [number, { label, cells, badge, isChosen, choose }] of rows.entries()) {
    const row = body.appendChild(document.createElement("tr"));
    row.classList.toggle("chosen", !!isChosen);
    const head = row.appendChild(Object.assign(withText("th", ""), { scope: "row" }));
    head.append(choose ? withText("button", label) : label);
    row.onclick = choose ?? null;
    if (badge) head.append(" ", withText("mark", badge));
    showCells(id, number, cells);
  }
}

/** Leaves the row's button alone, which may have the focus. @param {string} id @param {number} number @param {string[]} cells */
function showCells(id, number, cells) {
  const { rows } = /** @type {HTMLTableElement} */ (element(id));
  const [row, width] = [rows[number + 1], rows[0].cells.length];
  while (row.cells.length > 1) row.deleteCell(1);
  row.append(...cells.map((text) => withText("td", text)));
  if (row.cells.length < width) row.cells[1].colSpan = width - 1;
}

/** The table of choices, which each view fills. @param {string} title @param {string[]} headings @param {Row[]} rows @param {string} note */
function showChoices(title, headings, rows, note) {
  element("choices-title").textContent = title;
  element("choices").hidden = !rows.length;
  showTable("choices", headings, rows);
  element("choices-note").textContent = note;
}

/** Says what the page is doing. @param {string} text */
const say = (text) => void (element("summary").textContent = text);

/** @param {Error} error */
const showError = ({ message }) => void Object.assign(element("error"), { hidden: false, textContent: message });

/** Puts values in the form. An absent one clears its field. @param {string[]} ids @param {Query} values */
function fillIn(ids, values) {
  for (const id of ids) {
    if (field(id).type === "checkbox") field(id).checked = /^(true|1)$/i.test(values[id] ?? "");
    else field(id).value = values[id] ?? "";
  }
}

/** The fields that count. @param {string[]} ids @returns {Query} */
function valuesOf(ids) {
  const used = ids.map(field).filter((input) => !input.disabled && (input.type !== "checkbox" || input.checked));
  return Object.fromEntries(used.map(({ id, value }) => [id, value.trim()]).filter(([, value]) => value));
}
