// The usual kinds of code on the same tensor, by size and loss.

/** @typedef {{ label: string, settings?: Query, loss: Loss }} Trial */

/** With scales, for a type of 8 bits and for one of 4. @type {Record<number, number>} */
const MOST_BITS = { 8: 8.5, 4: 5.5 };

/** @type {Record<string, Query>} */
const USUAL_CODES = {
  "qint8, one range": { T: "qint8", mode: "SCALED" },
  "quint8, one range": { T: "quint8", mode: "MIN_COMBINED" },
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

/** @param {string} mode */
const takesLeastRange = (mode) => /^(MIN_|SCALED)/.test(mode);

/** @param {Input} input @param {Query} reading @param {number} rank @param {AbortSignal} signal */
async function tryUsualCodes(input, reading, rank, signal) {
  /** @type {Trial[]} */
  const trials = [];
  const leastRange = field("ensure_minimum_range").value.trim(); // which a press on a row leaves in the form
  for (const [label, usual] of Object.entries(USUAL_CODES)) {
    if (usual.axis && rank < 2) continue;
    say(`Trying ${label} on ${input.file.name}…`);
    const settings = leastRange && takesLeastRange(usual.mode) ? { ...usual, ensure_minimum_range: leastRange } : usual;
    const loss = await tryReport({ input, operation: "evaluate", query: { ...reading, ...settings } }, signal);
    if (!(loss instanceof Refusal)) trials.push({ label: `${label}, in ${usual.mode}`, settings, loss });
  }
  return trials;
}

/** The least error wins, among those whose scales are a small part of their size. @param {Trial} a @param {Trial} b */
function bestFirst(a, b) {
  /** @param {Trial} trial */
  const isBulky = ({ settings, loss }) => Number(loss.bits_per_value > MOST_BITS[bitsOfType(settings?.T ?? "")]);
  /** @param {Trial} trial */
  const error = ({ loss }) => loss.rmse ?? Number.MAX_VALUE;
  return isBulky(a) - isBulky(b) || error(a) - error(b) || a.loss.bits_per_value - b.loss.bits_per_value;
}

/** Gives the answer in a sentence. @param {Trial[]} trials @param {Query} chosen The form's settings. */
function showComparison(trials, chosen) {
  const groups = [8, 4].map((bits) =>
    trials.filter(({ settings }) => settings && bitsOfType(settings.T) === bits).sort(bestFirst),
  );
  const winners = new Map(
    groups.filter(([first]) => first).map(([first]) => [first, bitsOfType(first.settings?.T ?? "")]),
  );
  const fields = ["profile", "method", ...SETTINGS.filter((id) => id !== "ensure_minimum_range")];
  const rows = [...groups.flat(), ...trials.filter(({ settings }) => !settings)].map((trial) => {
    const { label, settings, loss } = trial;
    return {
      label,
      badge: winners.has(trial) ? `best in ${winners.get(trial)} bits` : "",
      cells: [loss.bits_per_value?.toFixed(2) ?? "–", loss.rmse === 0 ? "exact" : decibels(loss.sqnr_db)],
      isChosen: !settings || isSameCode(settings, chosen),
      choose: settings && (() => chooseSettings(fields, { ...settings, method: "minmax" })),
    };
  });
  const note =
    "Press a row to use it. Bits include the scales, and each 6 dB halves the error. " +
    `The best has the least error, of those that stay within ${MOST_BITS[8]} bits, or within ${MOST_BITS[4]}.`;
  showChoices("Which type?", ["Codes", "Bits a value", "Signal to noise"], rows, note);
  return [...winners].map(([{ label }, bits]) => `Best in ${bits} bits: ${label}.`).join(" ");
}

/** @param {Query} a @param {Query} b */
const isSameCode = (a, b) => ["profile", ...SETTINGS].every((name) => a[name] === b[name]);

/** @param {string[]} ids @param {Query} values */
function chooseSettings(ids, values) {
  fillIn(ids, values);
  element("controls").dispatchEvent(new Event("submit", { cancelable: true }));
}
