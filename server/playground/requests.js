// Calls to the server, and its refusals in the page's own terms.

/**
 * @typedef {Record<string, string>} Query
 * @typedef {{ input: Input, operation: string, query: Query }} Call
 */

/** The server does not take these settings for this input. Others may do. */
class Refusal extends Error {
  needsWholeModel = false;
}

const LONGEST_ADDRESS = 15000;

const token = () => field("token").value.trim();

/** What the form calls a parameter; or nothing, if it shows no field for it. @param {string} name */
function labelOf(name) {
  const control = /** @type {HTMLInputElement | null} */ (document.querySelector(`#controls [id="${name}"]`));
  if (!control?.checkVisibility() || control.type === "checkbox") return "";
  return `“${control.labels?.[0].firstChild?.textContent?.trim()}”`;
}

/** A message is for any client. So advice that the page cannot follow goes, and parameters get their labels. @param {string} message */
function inPageTerms(message) {
  /** Text in quotes is the user's own, and stays. So does a plain word of a sentence. */
  const WORDS = /(?<!\w)'[^']*'|"[^"]*"|(?<![\w-])([\w-]+)(=(?=\S))?/g;
  const CLAUSES = /[^](?:(?<!\w)'[^']*'|"[^"]*"|(?![;.] |, or )[^])*/g;
  /** @param {string} clause */
  const canFollow = (clause) =>
    [...clause.matchAll(WORDS)].every(([, name, equals]) =>
      equals ? labelOf(name) : !/^(curl|Content-Type|--.*)$/.test(name),
    );
  const [cause, ...advice] = message.match(CLAUSES) ?? [""];
  const firstLost = advice.findIndex((clause) => !canFollow(clause));
  return [cause, ...(firstLost < 0 ? advice : advice.slice(0, firstLost))]
    .join("")
    .replace(WORDS, (text, name, equals) =>
      name && (equals || /^T$|_/.test(name)) && labelOf(name) ? `${labelOf(name)}${equals ? " " : ""}` : text,
    );
}

/** By an error's code. @type {Record<string, (message: string) => string>} */
const ADVICE = {
  unauthorized: () =>
    token()
      ? "The server does not know this token. Check it for a typing mistake."
      : "This server asks for a token. Type it in the Token field.",
  non_finite_input: (message) =>
    field("non_finite").checkVisibility() ? `${message}, or tick “Count NaN as 0”.` : message,
  unsupported_media_type: () => `This is not a known kind of file. ${READABLE}`,
  malformed_body: (message) => `quantd cannot take this data: ${message}.`,
  profile_changed: () => "The server's profile has changed since these figures. Press Quantize again.",
  overloaded: () => "The server is busy. Try again in a moment.",
};

/** @param {string} path @param {Query} query */
function address(path, query) {
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
  const url = new URL(`${path}?${given.toString().replaceAll("%2C", ",")}`, location.href).href;
  if (url.length > LONGEST_ADDRESS)
    throw new Error("These are too many ranges to send. Find the range by minmax, or choose a shorter axis.");
  return url;
}

/**
 * XMLHttpRequest, because fetch does not report an upload's progress.
 * @param {string} url
 * @param {AbortSignal} [signal]
 * @param {Input} [input]
 * @param {string} [tensor] The one to send, of a file with several.
 * @returns {Promise<Blob>}
 */
async function send(url, signal, input, tensor = "") {
  // A browser reads no file that has changed since it was chosen, and a request would not say so.
  await input?.file
    .slice(0, 1)
    .text()
    .catch(() => {
      throw new Error(`${input.file.name} has changed on disk, or is gone. Choose it again.`);
    });
  signal?.throwIfAborted();
  if (/[^!-~]/.test(token())) throw new Error(ADVICE.unauthorized(""));
  const request = new XMLHttpRequest();
  const progress = /** @type {HTMLProgressElement} */ (element("progress"));
  request.open(input ? "POST" : "GET", url);
  request.responseType = "blob";
  request.setRequestHeader("Content-Type", input?.type ?? "text/plain"); // which lets the first bytes decide
  if (token()) request.setRequestHeader("Authorization", `Bearer ${token()}`);
  request.upload.onprogress = (event) => (progress.value = event.loaded / (event.total || 1));
  signal?.addEventListener("abort", () => request.abort());
  await new Promise((resolve) => {
    request.onloadend = resolve;
    request.send(input && bodyOf(input, tensor));
  });
  signal?.throwIfAborted();
  if (request.status === 200) return request.response;
  if (!request.status) throw new Error("The server did not answer. It may be down, or the file far over its limit.");
  const { code, error, needs_whole_model } = parsedOrNull(await request.response.text()) ?? {
    error: `The server said ${request.status}.`,
  };
  if (request.status === 401) {
    element("token-field").hidden = false;
    field("token").focus();
  }
  const message = ADVICE[code]?.(inPageTerms(error)) ?? inPageTerms(error);
  if (request.status !== 400) throw new Error(message);
  throw Object.assign(new Refusal(message), { needsWholeModel: needs_whole_model === true });
}

/** @param {Call} call @param {AbortSignal} [signal] */
const post = ({ input, operation, query }, signal) =>
  send(address(`v1/${operation}`, query), signal, input, query.tensor);

/** @param {Promise<Blob>} reply */
const jsonOf = async (reply) => JSON.parse(await (await reply).text());

/** The reports and refusals that each file has had, so that a choice among them needs no upload. @type {WeakMap<File, Map<string, any>>} */
const reports = new WeakMap();

/** Gives a Refusal back, so that one of several trials spoils no other. @param {Call} call @param {AbortSignal} signal */
async function tryReport(call, signal) {
  const known = reports.get(call.input.file) ?? new Map();
  reports.set(call.input.file, known);
  const key = address(call.operation, call.query);
  if (!known.has(key)) {
    const keepRefusal = (/** @type {Error} */ error) => (error instanceof Refusal ? error : Promise.reject(error));
    known.set(key, await jsonOf(post(call, signal)).catch(keepRefusal));
  }
  signal.throwIfAborted();
  return known.get(key);
}

/** @param {Call} call @param {AbortSignal} signal */
async function report(call, signal) {
  const reply = await tryReport(call, signal);
  if (reply instanceof Refusal) throw reply;
  return reply;
}
