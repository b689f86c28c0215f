// Charts, as SVG.

/** @typedef {{ min: number, max: number }} Range1D */

const [LEFT, RIGHT, TOP, BOTTOM] = [66, 372, 12, 170];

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
 * Clears a chart, draws its axes, and returns what turns values into places.
 * @param {Element} svg
 * @param {Range1D} across
 * @param {number} tallest
 */
function drawAxes(svg, { min, max }, tallest) {
  svg.replaceChildren();
  svg.setAttribute("viewBox", "0 0 380 192");
  ["start", "middle", "end"].forEach((anchor, i) => {
    const [x, y] = [LEFT + (i / 2) * (RIGHT - LEFT), BOTTOM - (i / 2) * (BOTTOM - TOP)];
    draw(svg, "line", { class: "rule", x1: LEFT, x2: RIGHT, y1: y, y2: y });
    draw(svg, "text", { x: LEFT - 6, y: y + 4, "text-anchor": "end" }, figure((i / 2) * tallest));
    draw(svg, "text", { x, y: BOTTOM + 16, "text-anchor": anchor }, figure(min + (i / 2) * (max - min)));
  });
  /** @param {number} share */
  const within = (share) => Math.min(Math.max(share || 0, 0), 1);
  return {
    /** @param {number} value */
    x: (value) => LEFT + (RIGHT - LEFT) * within((value - min) / (max - min)),
    /** @param {number} value */
    y: (value) => BOTTOM - (BOTTOM - TOP) * within(value / tallest),
  };
}

/** @param {Element} svg @param {{ top: number | null, title: string, isMarked: boolean }[]} bars */
function drawBars(svg, bars) {
  const width = (RIGHT - LEFT) / bars.length;
  bars.forEach(({ top, title, isMarked }, i) => {
    if (top === null) return;
    const y = Math.min(top, BOTTOM - 2); // a lone outlier stays visible
    const box = { x: LEFT + i * width, y, width: 0.85 * width, height: BOTTOM - y };
    draw(draw(svg, "rect", { class: isMarked ? "bar marked" : "bar", ...box }), "title", {}, title);
  });
}

/** @param {(number | null | undefined)[]} values */
const greatest = (values) => values.reduce((/** @type {number} */ most, value) => Math.max(most, value ?? 0), 0);

/**
 * Shades the range, and marks the bins whose middle lies outside it.
 * @param {Element} svg
 * @param {number[]} edges
 * @param {(number | null)[]} heights
 * @param {Range1D | null} range
 */
function drawBins(svg, edges, heights, range) {
  const { x, y } = drawAxes(svg, { min: edges[0], max: edges[heights.length] }, greatest(heights));
  if (range) {
    const band = { x: x(range.min), y: TOP, width: x(range.max) - x(range.min), height: BOTTOM - TOP };
    svg.prepend(draw(svg, "rect", { class: "band", ...band }));
  }
  const bars = heights.map((value, bin) => {
    const middle = (edges[bin] + edges[bin + 1]) / 2;
    return {
      top: value ? y(value) : null,
      title: `${figure(edges[bin])} to ${figure(edges[bin + 1])}: ${figure(value)}`,
      isMarked: !!range && (middle < range.min || middle > range.max),
    };
  });
  drawBars(svg, bars);
}
