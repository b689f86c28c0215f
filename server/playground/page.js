// The form, the requests that it makes, and what is shown of their replies.

/**
 * @typedef {{ edges: number[], counts: number[], rmse: (number | null)[] }} Histogram
 * @typedef {{ count: number, clipped: number | null, max_abs_error: number | null, rmse: number | null,
 *   sqnr_db: number | null, recall_at_10?: number, histogram?: Histogram }} Loss
 * @typedef {Record<string, string>} Query
 */

/** @param {string} id */
const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** @param {string} id */
const field = (id) => /** @type {HTMLInputElement} */ (element(id));
/** @param {string} id */
const menu = (id) => /** @type {HTMLSelectElement} */ (element(id));

/** @type {File | null} */
let input = null;
let latestRun = new AbortController();

/** The form's settings. BINARY takes no range, and the other modes' ranges stay as typed. @param {Query} [changes] */
function settings(changes = {}) {
  /** @type {Query} */
  const query = {};
  for (const id of ["T", "mode", "axis", "min_range", "max_range", "tensor"]) query[id] = field(id).value;
  Object.assign(query, changes);
  if (query.mode === "BINARY") query.min_range = query.max_range = "";
  return Object.fromEntries(Object.entries(query).filter(([, value]) => value.trim()));
}

/** @param {string} operation @param {Query} query */
const address = (operation, query) => new URL(`v1/${operation}?${new URLSearchParams(query)}`, location.href).href;

/**
 * Posts the input. XMLHttpRequest, because fetch does not report an upload's progress.
 * @param {string} operation
 * @param {Query} query
 * @returns {Promise<Blob>}
 */
async function post(operation, query, signal = latestRun.signal) {
  signal.throwIfAborted();
  const request = new XMLHttpRequest();
  const progress = /** @type {HTMLProgressElement} */ (element("progress"));
  request.open("POST", address(operation, query));
  request.responseType = "blob";
  request.setRequestHeader("Content-Type", "text/plain"); // the server knows a file by its first bytes
  if (field("token").value.trim()) request.setRequestHeader("Authorization", `Bearer ${field("token").value.trim()}`);
  request.upload.onprogress = (event) => (progress.value = event.loaded / (event.total || 1));
  signal.addEventListener("abort", () => request.abort());
  progress.value = 0;
  await new Promise((resolve) => {
    request.onloadend = resolve;
    request.send(input);
  });
  signal.throwIfAborted();
  if (request.status === 200) return request.response;
  if (!request.status) throw new Error("The server did not answer. It may be down, or the file far over its limit.");
  const isOurs = request.response.type === "application/json";
  throw new Error(
    `${request.status}: ${isOurs ? JSON.parse(await request.response.text()).error : request.statusText}`,
  );
}

/**
 * The shape of a safetensors reply's codes, and the outermost bounds of its slices' ranges.
 * @param {Blob} reply
 */
async function describeCodes(reply) {
  const file = await readSafetensors(reply);
  if (!file) throw new Error("The reply is not safetensors.");
  const arrays = {
    I8: Int8Array,
    U8: Uint8Array,
    I16: Int16Array,
    U16: Uint16Array,
    I32: Int32Array,
    F32: Float32Array,
  };
  /** @param {string} name */
  const read = async (name) => {
    const entry = file.tensors[name];
    if (!entry) return [];
    const bytes = await file.data.slice(...entry.data_offsets).arrayBuffer();
    return Array.from(new arrays[/** @type {keyof typeof arrays} */ (entry.dtype)](bytes));
  };
  let [mins, maxes, scales, zeros] = await Promise.all(["output_min", "output_max", "scale", "zero_point"].map(read));
  const { dtype, shape } = file.tensors.output;
  if (scales.length) {
    const codes = 2 ** Number(dtype.slice(1));
    const lowest = dtype.startsWith("U") ? 0 : -codes / 2;
    mins = scales.map((scale, slice) => (lowest - zeros[slice]) * scale);
    maxes = scales.map((scale, slice) => (lowest + codes - 1 - zeros[slice]) * scale);
  }
  const range = mins.length
    ? { min: mins.reduce((a, b) => Math.min(a, b)), max: maxes.reduce((a, b) => Math.max(a, b)) }
    : null;
  return { shape, range, slices: mins.length };
}

/** @param {Loss} loss */
function spellLoss({ count, clipped, rmse, max_abs_error, sqnr_db }) {
  return {
    rmse: figure(rmse),
    max_abs_error: figure(max_abs_error),
    sqnr_db: sqnr_db === null ? "–" : `${sqnr_db.toFixed(1)} dB`,
    clipped: clipped === null ? "–" : `${Number(((100 * clipped) / (count || 1)).toPrecision(3))}%`,
  };
}

/** @param {Map<string, Loss | Error>} losses */
function showModes(losses) {
  const table = /** @type {HTMLTableSectionElement} */ (element("modes"));
  table.replaceChildren();
  for (const [mode, loss] of losses) {
    const row = table.insertRow();
    row.setAttribute("aria-current", String(mode === field("mode").value));
    row.append(Object.assign(document.createElement("th"), { scope: "row", textContent: mode }));
    if (loss instanceof Error) Object.assign(row.insertCell(), { colSpan: 5, textContent: loss.message });
    else
      for (const text of [...Object.values(spellLoss(loss)), figure(loss.recall_at_10)])
        row.insertCell().textContent = text;
  }
}

/** @param {Loss} loss @param {Histogram | undefined} anyHistogram @param {Awaited<ReturnType<typeof describeCodes>>} codes */
function showLoss(loss, anyHistogram, { range, slices }) {
  element("count").textContent = loss.count.toLocaleString("en");
  for (const [id, text] of Object.entries(spellLoss(loss))) element(id).textContent = text;
  element("charts").hidden = !anyHistogram;
  if (!anyHistogram) return;
  drawBins(element("distribution"), anyHistogram.edges, anyHistogram.counts, range);
  drawBins(element("errors"), anyHistogram.edges, loss.histogram?.rmse ?? [], range);
  element("distribution-note").textContent = range
    ? `Shaded: the ${slices > 1 ? `${slices} slices' ranges together` : "range"}, ${figure(range.min)} to ${figure(range.max)}. ` +
      `Clipped: ${loss.clipped} of the values (${spellLoss(loss).clipped}).`
    : "This mode has no range: it keeps each value's sign.";
  element("errors-note").textContent = range
    ? "The RMS error of the values in each bin."
    : "Signs have no inverse, so they have no error.";
}

/** @param {string} text */
const shellWord = (text) => `'${text.replaceAll("'", "'\\''")}'`;

function showCurl() {
  const format = field("format").value;
  element("curl").textContent = [
    `curl --fail-with-body ${shellWord(address("quantize", settings({ format })))}`,
    ...(field("token").value.trim() ? ['-H "Authorization: Bearer $QUANTD_TOKEN"'] : []),
    `--data-binary ${shellWord(`@${input?.name}`)} -o codes.${format}`,
  ].join(" \\\n  ");
}

/** @param {AbortSignal} signal */
async function quantize(signal) {
  if (!input) throw new Error("Pick a sample, paste numbers or drop a file.");
  const codes = await describeCodes(await post("quantize", settings({ format: "safetensors" }), signal));
  const metric = codes.shape.length === 2 && codes.shape[0] > 10 ? "cosine" : "";
  /** @type {Map<string, Loss | Error>} */
  const losses = new Map();
  for (const { value: mode } of menu("mode").options) {
    const reply = post("evaluate", settings({ mode, metric, bins: mode === "BINARY" ? "" : "48" }), signal);
    losses.set(mode, await reply.then(async (blob) => JSON.parse(await blob.text())).catch((error) => error));
  }
  signal.throwIfAborted();
  const loss = losses.get(field("mode").value);
  if (!loss || loss instanceof Error) throw loss;
  showLoss(
    loss,
    [...losses.values()].flatMap((other) => (other instanceof Error ? [] : (other.histogram ?? [])))[0],
    codes,
  );
  showModes(losses);
  showCurl();
  element("summary").textContent =
    `${input.name} → ${field("T").value}, ${field("mode").value}, shape [${codes.shape.join(", ")}]`;
  element("results").hidden = false;
}

/**
 * Runs one task in place of any that is under way, and shows its progress and its failure.
 * @param {(signal: AbortSignal) => Promise<void>} task
 */
async function run(task, keepsResults = false) {
  latestRun.abort();
  const { signal } = (latestRun = new AbortController());
  /** @param {boolean} busy */
  const showBusy = (busy) => {
    element("progress").hidden = !busy;
    element("results").setAttribute("aria-busy", String(busy));
  };
  element("error").hidden = true;
  showBusy(true);
  try {
    await task(signal);
  } catch (error) {
    if (signal.aborted) return;
    Object.assign(element("error"), { hidden: false, textContent: /** @type {Error} */ (error).message });
    element("error").scrollIntoView({ block: "nearest" });
    element("results").hidden = !keepsResults;
    if (!keepsResults) element("summary").textContent = input?.name ?? "";
  }
  if (!signal.aborted) showBusy(false);
}

/** Takes the input from one control, and clears the others. @param {string} control @param {() => File | null} makeFile */
function choose(control, makeFile) {
  for (const id of ["sample", "pasted", "file"]) if (id !== control) field(id).value = "";
  return run(async (signal) => {
    input = null;
    input = makeFile();
    const names = Object.keys((input && (await readSafetensors(input)))?.tensors ?? {});
    signal.throwIfAborted();
    menu("tensor").replaceChildren(...names.map((name) => new Option(name, name)));
    element("tensor-field").hidden = !names.length;
    await quantize(signal);
  });
}

/** @param {Blob} blob @param {string} name */
function save(blob, name) {
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

/** @param {string} operation @param {Query} changes @param {string} name */
const saveReply = (operation, changes, name) =>
  run(async () => save(await post(operation, settings(changes)), name), true);

/** @type {Record<string, () => File | null>} */
const SOURCES = {
  sample: () => (field("sample").value ? sampleFile(field("sample").value) : null),
  pasted: () => (field("pasted").value.trim() ? pastedFile(field("pasted").value) : null),
  file: () => field("file").files?.[0] ?? null,
};

element("controls").onchange = (event) => {
  const { id } = /** @type {HTMLElement} */ (event.target);
  if (id in SOURCES) choose(id, SOURCES[id]);
  else run(quantize);
};
element("controls").onsubmit = (event) => {
  event.preventDefault();
  if (field("pasted").value.trim()) choose("pasted", SOURCES.pasted);
  else run(quantize);
};
document.ondragover =
  document.ondragleave =
  document.ondrop =
    (event) => {
      document.body.classList.toggle("dragging", event.type === "dragover");
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      if (event.type !== "drop") return;
      field("file").files = event.dataTransfer.files;
      choose("file", SOURCES.file);
    };
element("format").onchange = showCurl;
element("save-input").onclick = () => input && save(input, input.name);
element("save-result").onclick = () =>
  saveReply("quantize", { format: field("format").value }, `codes.${field("format").value}`);
element("save-profile").onclick = () =>
  saveReply("calibrate", { method: field("method").value, min_range: "", max_range: "" }, "profile.json");

menu("sample").append(...Object.entries(SAMPLES).map(([key, { label }]) => new Option(label, key)));
field("sample").value = "embeddings";
choose("sample", SOURCES.sample);
