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

/** A row of one cell spans the table. @param {string} id @param {{ label: string, cells: string[], badge?: string }[]} rows */
function showRows(id, rows) {
  const body = /** @type {HTMLTableSectionElement} */ (element(id));
  body.replaceChildren();
  for (const { label, cells, badge } of rows) {
    const row = body.insertRow();
    const head = row.appendChild(Object.assign(withText("th", label), { scope: "row" }));
    if (badge) head.append(" ", withText("mark", badge));
    row.append(...cells.map((text) => withText("td", text)));
    if (cells.length === 1) row.cells[1].colSpan = 3;
  }
}
