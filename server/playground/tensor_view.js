// One tensor's codes, and what they lose.

/**
 * @typedef {{ edges: number[], counts: number[], rmse: (number | null)[] }} Histogram
 * @typedef {{ count: number, clipped: number | null, max_abs_error: number | null, rmse: number | null,
 *   sqnr_db: number | null, bits_per_value: number, histogram?: Histogram }} Loss
 */

const ARRAYS = { I8: Int8Array, U8: Uint8Array, I16: Int16Array, U16: Uint16Array, I32: Int32Array, F32: Float32Array };
const SHOWN_VALUES = 12;

/** @param {string} T */
const bitsOfType = (T) => Number(T.match(/\d+/));

/** @typedef {{ values: Record<string, number[]>, T: string, mode: string, shape: number[], digest?: string }} Codes */

/** @param {Blob} reply @returns {Promise<Codes>} */
async function readJsonReply(reply) {
  const { T, mode, shape, profile_digest, ...members } = JSON.parse(await reply.text());
  const names = ["output", "output_min", "output_max", "scale", "zero_point"].filter((name) => name in members);
  const values = Object.fromEntries(names.map((name) => [name, [members[name]].flat(32)]));
  return { values, T, mode, shape, digest: profile_digest };
}

/** A safetensors reply's tensors as arrays, and its metadata. @param {Blob} reply @returns {Promise<Codes>} */
async function readReply(reply) {
  const file = await readSafetensors(reply);
  if (!file) throw new Error("The reply is not safetensors.");
  /** @type {Record<string, number[]>} */
  const values = {};
  for (const [name, { dtype, data_offsets }] of Object.entries(file.tensors)) {
    const Values = ARRAYS[/** @type {keyof typeof ARRAYS} */ (dtype)];
    const bytes = file.data.slice(...data_offsets).slice(0, name === "output" ? 4 * SHOWN_VALUES : undefined);
    values[name] = Array.from(new Values(await bytes.arrayBuffer()));
  }
  const { "quantd.T": T, "quantd.mode": mode, "quantd.shape": shape } = file.metadata;
  if (bitsOfType(T) === 4)
    values.output = values.output
      .flatMap((byte) => [byte & 15, byte >> 4])
      .map((code) => (T === "qint4" ? (code ^ 8) - 8 : code));
  return {
    values,
    T,
    mode,
    digest: file.metadata["quantd.profile_digest"],
    shape: shape?.match(/\d+/g)?.map(Number) ?? file.tensors.output.shape,
  };
}

/** The outermost bounds of all slices. A float type's are not worked out. @param {Codes} reply */
function rangeOf({ values, T }) {
  const lowest = T.startsWith("qu") ? 0 : -(2 ** bitsOfType(T)) / 2;
  /** @param {number} code */
  const restore = (code) => values.zero_point?.map((zero, slice) => (code - zero) * values.scale[slice]);
  const [mins, maxes] = [
    values.output_min ?? restore(lowest),
    values.output_max ?? restore(lowest + 2 ** bitsOfType(T) - 1),
  ];
  if (!mins?.length) return null;
  return { min: mins.reduce((a, b) => Math.min(a, b)), max: maxes.reduce((a, b) => Math.max(a, b)) };
}

/** @param {Loss} loss @param {Range1D | null} range */
function showLoss(loss, range) {
  const share = Number(((100 * (loss.clipped ?? 0)) / (loss.count || 1)).toPrecision(3));
  showTerms("figures", {
    "Bits a value": figure(loss.bits_per_value),
    "Signal to noise": decibels(loss.sqnr_db),
    "RMS error": figure(loss.rmse),
    "Largest error": figure(loss.max_abs_error),
    Clipped: loss.clipped === null ? "–" : `${share}%`,
  });
  element("charts").hidden = !loss.histogram;
  if (!loss.histogram) return;
  drawBins(element("distribution"), loss.histogram.edges, loss.histogram.counts, range);
  drawBins(element("errors"), loss.histogram.edges, loss.histogram.rmse, range);
  element("distribution-note").textContent =
    (range ? `Shaded: what the codes cover, ${figure(range.min)} to ${figure(range.max)}. ` : "") +
    `${loss.clipped} of ${loss.count.toLocaleString("en")} values are clipped.`;
}

/** @param {Codes} reply @param {number} count */
function showCodes({ values: { output, ...grids }, T, mode }, count) {
  /** @param {number[]} values @param {number} total */
  const first = (values, total) =>
    values
      .slice(0, Math.min(total, SHOWN_VALUES))
      .map((value) => (Number.isInteger(value) ? value : Number(value.toPrecision(7))))
      .join(", ") + (total > SHOWN_VALUES ? ", …" : "");
  const isBinary = mode === "BINARY";
  const name = isBinary ? "output, as bytes of 8 signs" : T.startsWith("float") ? "output, as bit patterns" : "output";
  const terms = { [name]: first(output, isBinary ? output.length : count) };
  for (const [grid, values] of Object.entries(grids))
    terms[mode === "MX" ? "scale, as 127 plus the power of 2" : grid] = first(values, values.length);
  showTerms("codes", terms);
}

/** Whether these settings take one set of ranges from the whole tensor, which a profile must then keep. @param {Query} settings */
const takesRangesFromData = ({ profile, min_range, max_range, block_size, mode, axis }) =>
  !(profile || min_range || max_range || block_size || mode === "MX" || mode === "BINARY" || /^rows?$/i.test(axis));

/** A profile's ranges, as a query spells them. @param {Record<string, unknown>} profile @returns {Query} */
const rangesOf = (profile) =>
  Object.fromEntries(
    ["min_range", "max_range", "ensure_minimum_range"]
      .filter((name) => name in profile)
      .map((name) => [name, String(profile[name])]),
  );

/** @param {Input} input @param {Query} reading @param {AbortSignal} signal @returns {Promise<Shown>} */
async function showTensor(input, reading, signal) {
  let settings = valuesOf(["profile", ...SETTINGS]);
  const { method = "minmax" } = valuesOf(["method"]);
  const calibration = { input, operation: "calibrate", query: { ...reading, ...settings, method } };
  const isCalibrated = takesRangesFromData(settings);
  if (isCalibrated && method !== "minmax") settings = { ...settings, ...rangesOf(await report(calibration, signal)) };

  /** @type {Query} */
  const query = { ...reading, ...settings };
  /** @param {string} format @returns {Call} */
  const callFor = (format) => ({ input, operation: "quantize", query: { ...query, format } });
  const format = reading.id_path ? "json" : "safetensors"; // only the first has room for ids
  const codes = await post(callFor(format), signal);
  const reply = await (format === "json" ? readJsonReply : readReply)(codes);
  query.profile_digest = reply.digest ?? ""; // so that all else is of the same profile, even if the server's is replaced
  const bins = reply.mode === "BINARY" ? "" : "48";
  const loss = await report({ input, operation: "evaluate", query: { ...query, bins } }, signal);
  const trials = await tryUsualCodes(input, reading, reply.shape.length, signal);
  if (!trials.some((trial) => isSameCode(trial.settings ?? {}, settings)))
    trials.push({ label: "Your settings", loss });

  /** @type {Download[]} */
  const downloads = [{ label: "Download JSON", name: "codes.json", make: () => post(callFor("json")) }];
  if (format !== "json")
    downloads.unshift({ label: "Download safetensors", name: "codes.safetensors", make: async () => codes });
  let remark = "The codes come with their ranges or scales.";
  const kept = isCalibrated ? await tryReport(calibration, signal) : { ...settings, non_finite: reading.non_finite };
  if (!settings.profile && !(kept instanceof Refusal)) {
    const profile = profileDownload("tensor", kept);
    downloads.push(profile);
    remark += ` A profile gives other tensors these very settings and ranges. ${profile.steps} A request then needs only “?profile=${profile.title}”.`;
  }
  showLoss(loss, rangeOf(reply));
  showCodes(reply, loss.count);
  return {
    summary: `${input.file.name}${whereIn(reading)} → ${reply.T}, ${reply.mode}, shape [${reply.shape.join(", ")}]`,
    verdict: showComparison(trials, settings),
    ...curlCommand(callFor(format), `codes.${format}`, remark),
    downloads,
  };
}

/** @param {Query} reading */
const whereIn = ({ tensor, input_path }) => (tensor || input_path ? `, at ${tensor || input_path}` : "");
