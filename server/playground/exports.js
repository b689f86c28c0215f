// The curl command and the downloads. Each repeats what is shown, never what the form has since become.

/** @typedef {{ call: Call, summary: string, needsScales?: boolean }} Shown */

/** @param {string} text */
const shellWord = (text) => `'${text.replaceAll("'", "'\\''")}'`;

/** @param {Shown} shown @returns {Call} */
function resultCall({ call }) {
  const format = field("format").value;
  return {
    ...call,
    query: { ...call.query, id_path: format.startsWith("json") ? field("id_path").value.trim() : "", format },
  };
}

/** @param {Shown} shown */
function resultName({ call }) {
  const format = field("format").value;
  return `${call.operation === "quantize" ? "codes" : format === "json" ? "report" : "quantized"}.${format}`;
}

/** @param {Shown} shown */
function showExports(shown) {
  const { input, operation, query } = shown.call;
  const needsMembers = shown.needsScales || operation !== "quantize";
  for (const option of menu("format").options)
    option.disabled = needsMembers && !["json", "safetensors"].includes(option.value);
  if (menu("format").selectedOptions[0].disabled) field("format").value = "safetensors";
  element("profile-download").hidden = operation !== "quantize" || !!query.profile;
  element("method-field").hidden = !calibrates(query);

  // Terminals cut long lines. A line of JSON Lines must stay whole.
  const text =
    input.paths?.input_path || input.type ? input.text : input.text?.replace(/[-+\d.e,[\]]{100,}?,/g, "$&\n");
  element("curl").textContent = [
    `curl --fail-with-body ${shellWord(address(`v1/${operation}`, resultCall(shown).query))}`,
    ...(token() ? ['-H "Authorization: Bearer $QUANTD_TOKEN"'] : []),
    ...(input.type ? [`-H 'Content-Type: ${input.type}'`] : []),
    `-o ${resultName(shown)} --data-binary ${text ? `@- <<'END'\n${text}\nEND\n` : shellWord(`@./${input.file.name}`)}`,
  ].join(" \\\n  ");
  element("curl-note").textContent = [
    text ? "The command holds your numbers." : `Run it in the folder of ${input.file.name}.`,
    token() && "First set the variable to your token: export QUANTD_TOKEN=…",
    shown.needsScales && "Only JSON and safetensors can hold these scales.",
    operation !== "quantize" && "For a whole folder with its configuration, use the command quantd convert.",
  ]
    .filter(Boolean)
    .join(" ");
}

/** Whether a profile of these settings needs a range from the data. @param {Query} query */
const calibrates = (query) => !(query.min_range && query.max_range) && !query.block_size && query.mode !== "MX";

/** What was typed stays, and only the rest is calibrated. @param {Shown} shown */
async function profileOf({ call }) {
  const { tensor, min_range, max_range, ...rest } = call.query;
  const query = { ...rest, tensor, method: field("method").value };
  const profile = calibrates(call.query)
    ? await jsonOf(post({ ...call, operation: "calibrate", query }))
    : Object.fromEntries(Object.entries(rest).filter(([, value]) => value));
  for (const [name, typed] of Object.entries({ min_range, max_range })) {
    if (!typed) continue;
    const bounds = typed
      .split(/[\s,[\]()]+/)
      .filter(Boolean)
      .map(Number);
    profile[name] = bounds.length > 1 ? bounds : bounds[0];
  }
  return new Blob([JSON.stringify(profile)]);
}

/** @param {Blob} blob @param {string} name */
function save(blob, name) {
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

/** The buttons, by id. @type {Record<string, (shown: Shown) => Promise<void>>} */
const EXPORTS = {
  "save-result": async (shown) => save(await post(resultCall(shown)), resultName(shown)),
  "save-profile": async (shown) => save(await profileOf(shown), "profile.json"),
  // The clipboard's own interface is absent on plain HTTP.
  "copy-curl": async () => {
    getSelection()?.selectAllChildren(element("curl"));
    document.execCommand("copy");
  },
};
