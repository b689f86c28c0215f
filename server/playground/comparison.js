// Every mode and type on the same tensor, as loss against bits.

/** @typedef {{ label: string, width: number, loss: Loss }} Trial */

/** Each mode at its usual type, and each type of up to 8 bits in AFFINE. @returns {Query[]} */
function otherCodes() {
  /** @param {string} id */
  const choices = (id) => [...menu(id).options].map(({ value }) => value);
  const types = choices("T").filter((T) => T !== "qint8" && bitsOfType(T) <= 8);
  return [
    ...choices("mode").map((mode) => ({ mode, T: mode === "MX" ? "float4_e2m1fn" : "qint8", block_size: "" })),
    ...types.map((T) => ({
      mode: "AFFINE",
      T,
      block_size: bitsOfType(T) === 4 ? "32" : "",
      symmetric: T === "qint4" ? "true" : "",
    })),
  ];
}

/** @param {Input} input @param {Query} shared @param {string} axis @param {AbortSignal} signal */
async function tryOtherCodes(input, shared, axis, signal) {
  /** @type {Trial[]} */
  const trials = [];
  for (const codes of otherCodes()) {
    const loss = await tryReport({ input, operation: "evaluate", query: { ...shared, ...codes, axis } }, signal);
    const label = `${codes.T}, ${codes.symmetric ? "symmetric, " : ""}${codes.block_size ? `blocks of ${codes.block_size}` : codes.mode}`;
    if (!(loss instanceof Refusal))
      trials.push({ label, width: codes.mode === "BINARY" ? 1 : bitsOfType(codes.T), loss });
  }
  return trials;
}

/** @param {Trial[]} trials */
function showComparison(trials) {
  const hasRecall = trials[0].loss.recall_at_10 !== undefined;
  const byRecall = hasRecall && field("goal").value === "recall";
  /** No error at all has no SQNR, and is the best there is. @param {Trial} trial */
  const score = ({ loss }) => (byRecall ? loss.recall_at_10 : loss.rmse === 0 ? Infinity : loss.sqnr_db) ?? -Infinity;
  /** @param {Trial} trial */
  const bits = ({ loss }) => loss.bits_per_value;
  trials.sort((a, b) => b.width - a.width || score(b) - score(a) || bits(a) - bits(b));
  /** @param {Trial} trial */
  const isBest = (trial) => trial === trials.find((other) => other.width === trial.width);
  const rows = trials.map((trial) => ({
    label: trial.label,
    badge: isBest(trial) && trial.width > 1 ? `${byRecall ? "best recall" : "least loss"} in ${trial.width} bits` : "",
    cells: [
      trial.loss.bits_per_value?.toFixed(2) ?? "–",
      trial.loss.rmse === 0 ? "exact" : decibels(trial.loss.sqnr_db),
      trial.loss.recall_at_10?.toFixed(3) ?? "–",
    ],
  }));
  showRows("modes", rows);
  const points = trials.map((trial) => ({
    bits: bits(trial),
    score: score(trial),
    label: trial.label,
    isBest: isBest(trial),
  }));
  drawPoints(
    element("tradeoff"),
    points.filter((point) => Number.isFinite(point.score)),
    byRecall ? figure : decibels,
  );
  element("goal-field").hidden = !hasRecall;
  element("goal").onchange = () => showComparison(trials);
}
