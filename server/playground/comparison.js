// The usual kinds of code on the same tensor, by size and loss.

/** @typedef {{ label: string, settings?: Query, loss: Loss }} Trial */

/** @type {Record<string, Query>} */
const USUAL_CODES = {
  // TensorFlow's least range would leave small weights only a few codes.
  "qint8, one range": { T: "qint8", mode: "SCALED", ensure_minimum_range: "0" },
  "quint8, one range": { T: "quint8", mode: "MIN_COMBINED", ensure_minimum_range: "0" },
  "qint8, a scale a row": { T: "qint8", mode: "AFFINE", symmetric: "true", axis: "rows" },
  "quint8, a scale a row": { T: "quint8", mode: "AFFINE", axis: "rows" },
  "quint8, a scale a column": { T: "quint8", mode: "AFFINE", axis: "-1" },
  "FP8, one scale": { T: "float8_e4m3fn", mode: "AFFINE" },
  "quint4, a scale a row": { T: "quint4", mode: "AFFINE", axis: "rows" },
  "quint4, blocks of 32": { T: "quint4", mode: "AFFINE", block_size: "32" },
  "quint4, blocks of 64": { T: "quint4", mode: "AFFINE", block_size: "64" },
  "qint4, blocks of 32": { T: "qint4", mode: "AFFINE", symmetric: "true", block_size: "32" },
  MXFP4: { T: "float4_e2m1fn", mode: "MX" },
};

/** @param {Input} input @param {Query} reading @param {number} rank @param {AbortSignal} signal */
async function tryUsualCodes(input, reading, rank, signal) {
  /** @type {Trial[]} */
  const trials = [];
  for (const [label, settings] of Object.entries(USUAL_CODES)) {
    if (settings.axis && rank < 2) continue;
    say(`Trying ${label} on ${input.file.name}…`);
    const loss = await tryReport({ input, operation: "evaluate", query: { ...reading, ...settings } }, signal);
    if (!(loss instanceof Refusal)) trials.push({ label, settings, loss });
  }
  return trials;
}

/** @param {Trial[]} trials @param {Query} chosen The form's settings. */
function showComparison(trials, chosen) {
  /** No error at all has no SQNR, and is the best there is. @param {Trial} trial */
  const score = ({ loss }) => (loss.rmse === 0 ? Infinity : (loss.sqnr_db ?? -Infinity));
  /** @param {Trial} trial */
  const bits = ({ loss }) => loss.bits_per_value;
  trials.sort((a, b) => bits(b) - bits(a) || score(b) - score(a));
  /** @param {Trial} trial */
  const isBest = (trial) =>
    trial.loss.rmse !== null && !trials.some((other) => bits(other) <= bits(trial) && score(other) > score(trial));
  const rows = trials.map((trial) => {
    const { label, settings, loss } = trial;
    return {
      label,
      badge: isBest(trial) ? "best for its size" : "",
      cells: [bits(trial)?.toFixed(2) ?? "–", loss.rmse === 0 ? "exact" : decibels(loss.sqnr_db)],
      isChosen: !settings || isSameCode(settings, chosen),
      choose: settings && (() => chooseSettings(["profile", ...SETTINGS, "method"], { ...settings, method: "minmax" })),
    };
  });
  const note =
    "Press a row to use it. Bits include the scales, and each 6 dB halves the error. " +
    "A row is best for its size if no other has less error in as few bits.";
  showChoices("Which type?", ["Codes", "Bits a value", "Signal to noise"], rows, note);
}

/** @param {Query} a @param {Query} b */
const isSameCode = (a, b) => ["profile", ...SETTINGS].every((name) => a[name] === b[name]);

/** @param {string[]} ids @param {Query} values */
function chooseSettings(ids, values) {
  fillIn(ids, values);
  element("controls").dispatchEvent(new Event("submit", { cancelable: true }));
}
