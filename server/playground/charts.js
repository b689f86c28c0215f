// Bar charts over a histogram's bins, as SVG.

/** @typedef {{ min: number, max: number }} Range1D */

/** @param {number | null | undefined} value */
function figure(value) {
  if (value === null || value === undefined) return "–";
  const size = Math.abs(value);
  return size && (size < 1e-4 || size >= 1e7) ? value.toExponential(2) : String(Number(value.toPrecision(4)));
}

/**
 * @param {Element} parent
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 */
function draw(parent, tag, attributes, text = "") {
  const shape = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [key, value] of Object.entries(attributes)) shape.setAttribute(key, String(value));
  shape.textContent = text;
  return parent.appendChild(shape);
}

/**
 * Shades the range, and marks the bins whose middle lies outside it.
 * @param {Element} svg
 * @param {number[]} edges
 * @param {(number | null)[]} heights
 * @param {Range1D | null} range
 */
function drawBins(svg, edges, heights, range) {
  const [left, right, top, bottom] = [62, 412, 10, 180];
  const [first, last] = [edges[0], edges[edges.length - 1]];
  const tallest = Math.max(0, ...heights.map((height) => height ?? 0));
  const width = (right - left) / heights.length;
  /** @param {number} value */
  const place = (value) => left + (right - left) * Math.min(Math.max((value - first) / (last - first) || 0, 0), 1);

  svg.replaceChildren();
  svg.setAttribute("viewBox", "0 0 420 200");
  if (range) {
    const x = place(range.min);
    draw(svg, "rect", { class: "band", x, y: top, width: place(range.max) - x, height: bottom - top });
  }
  for (const [share, anchor] of /** @type {const} */ ([
    [0, "start"],
    [0.5, "middle"],
    [1, "end"],
  ])) {
    const [x, y] = [left + share * (right - left), bottom - share * (bottom - top)];
    draw(svg, "line", { class: "rule", x1: left, x2: right, y1: y, y2: y });
    draw(svg, "text", { x: left - 6, y: y + 4, "text-anchor": "end" }, figure(share * tallest));
    draw(svg, "text", { x, y: bottom + 16, "text-anchor": anchor }, figure(first + share * (last - first)));
  }
  heights.forEach((value, bin) => {
    if (!value) return;
    const middle = (edges[bin] + edges[bin + 1]) / 2;
    const outside = range && (middle < range.min || middle > range.max);
    const height = Math.max(((bottom - top) * value) / tallest, 2); // a lone outlier stays visible
    const box = { x: left + bin * width, y: bottom - height, width: width - 1, height };
    const bar = draw(svg, "rect", { class: outside ? "bar outside" : "bar", ...box });
    draw(bar, "title", {}, `${figure(edges[bin])} to ${figure(edges[bin + 1])}: ${figure(value)}`);
  });
}
