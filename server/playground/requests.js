// Calls to the server, and its refusals in the page's own terms.

/**
 * @typedef {Record<string, string>} Query
 * @typedef {{ input: Input, operation: string, query: Query }} Call
 */

/** The server does not take these settings for this input. Others may do. */
class Refusal extends Error {}

const token = () => field("token").value.trim();

/** @type {Record<string, (message: string) => string>} */
const ADVICE = {
  unauthorized: () =>
    token()
      ? "The server does not know this token. Check it for a typing mistake."
      : "This server asks for a token. Type it in the Token field.",
  non_finite_input: (message) =>
    `The data has NaN or infinity${message.match(/ at .*?\d+/)?.[0] ?? ""}. Mend the data, or for a tensor tick “Count NaN as 0”.`,
  unsupported_media_type: () => `This is not a known kind of file. ${READABLE}`,
  malformed_body: (message) => `The data cannot be read: ${message}.`,
  overloaded: () => "The server is busy. Try again in a moment.",
};

/** @param {string} path @param {Query} query */
function address(path, query) {
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
  return new URL(`${path}?${given}`, location.href).href;
}

/**
 * XMLHttpRequest, because fetch does not report an upload's progress.
 * @param {string} url
 * @param {AbortSignal} [signal]
 * @param {Input} [input]
 * @returns {Promise<Blob>}
 */
async function send(url, signal, input) {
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
    request.send(input?.file);
  });
  signal?.throwIfAborted();
  if (request.status === 200) return request.response;
  if (!request.status) throw new Error("The server did not answer. It may be down, or the file far over its limit.");
  const { code, error } = parsedOrNull(await request.response.text()) ?? {
    error: `The server said ${request.status}.`,
  };
  throw new (request.status === 400 ? Refusal : Error)(ADVICE[code]?.(error) ?? error);
}

/** @param {Call} call @param {AbortSignal} [signal] */
const post = ({ input, operation, query }, signal) => send(address(`v1/${operation}`, query), signal, input);

/** @param {Promise<Blob>} reply */
const jsonOf = async (reply) => JSON.parse(await (await reply).text());

/** For one of several trials, whose refusal spoils no other. @param {Call} call @param {AbortSignal} signal */
const tryReport = (call, signal) =>
  jsonOf(post(call, signal)).catch((error) => (error instanceof Refusal ? error : Promise.reject(error)));
