// A checkpoint's report: the size in each scheme, and the loss of each tensor.

/**
 * @typedef {{ name: string, converted: boolean, sqnr_db?: number | null, reason?: string }} TensorReport
 * @typedef {{ bytes_in: number, bytes_out: number, sqnr_db: number | null, tensors: TensorReport[] }} ModelReport
 */

/** @param {number} bytes */
const spellBytes = (bytes) => (bytes < 1e6 ? `${figure(bytes / 1e3)} kB` : `${figure(bytes / 1e6)} MB`);

/** @param {ModelReport} report */
function showTensorLosses({ tensors }) {
  const converted = tensors.filter((tensor) => tensor.converted);
  const worst = converted
    .filter(({ sqnr_db }) => sqnr_db !== null)
    .sort((a, b) => Number(a.sqnr_db) - Number(b.sqnr_db))[0];
  const tallest = greatest(converted.map(({ sqnr_db }) => sqnr_db));
  const { y } = drawAxes(element("losses"), { min: 0, max: 1 }, tallest, (x) => ["first", "", "last"][2 * x], decibels);
  const bars = converted.map((tensor) => ({
    top: y(tensor.sqnr_db ?? tallest),
    title: `${tensor.name}: ${decibels(tensor.sqnr_db)}`,
    isMarked: tensor === worst,
  }));
  drawBars(element("losses"), bars);
  element("losses-note").textContent = worst
    ? `Higher is better. ${worst.name} loses most, at ${decibels(worst.sqnr_db)}.`
    : "";
  const left = tensors.filter((tensor) => !tensor.converted);
  element("left-count").textContent = `Tensors left as they are: ${left.length}`;
  showRows(
    "left",
    left.map(({ name, reason = "" }) => ({ label: name, cells: [reason] })),
  );
}

/** @param {Input} input @param {AbortSignal} signal @returns {Promise<Shown>} */
async function showModel(input, signal) {
  const [chosen, size] = [field("scheme").value, field("group_size").value];
  /** @param {string} scheme @returns {Call} */
  const callFor = (scheme, format = "json") => ({
    input,
    operation: "quantize_checkpoint",
    query: { scheme, group_size: /^W\dA16/.test(scheme) ? size : "", model_type: field("model_type").value, format },
  });
  /** @type {ModelReport} */
  const report = await jsonOf(post(callFor(chosen), signal));
  const rows = [];
  for (const { value: scheme } of menu("scheme").options) {
    const trial = scheme === chosen ? report : await tryReport(callFor(scheme), signal);
    const share = `${Math.round((100 * trial.bytes_out) / trial.bytes_in)}%`;
    const cells =
      trial instanceof Refusal ? [trial.message] : [spellBytes(trial.bytes_out), share, decibels(trial.sqnr_db)];
    rows.push({ label: scheme, cells });
  }
  showTerms("figures", {
    Before: spellBytes(report.bytes_in),
    After: spellBytes(report.bytes_out),
    "Signal to noise": decibels(report.sqnr_db),
  });
  showRows("schemes", rows);
  showTensorLosses(report);
  return { call: callFor(chosen, ""), summary: `a model in ${chosen}` };
}
