// The command and the downloads. Each repeats what is shown, never what the form has since become.

/**
 * @typedef {{ label: string, name: string, make: () => Promise<Blob> }} Download
 * @typedef {object} Shown
 * @property {string} summary
 * @property {string} [verdict]
 * @property {string} command
 * @property {string} note
 * @property {Download[]} downloads
 * @property {() => Promise<void>} [finish] Adds the figures that take long.
 */

/** @param {string} text */
const shellWord = (text) => `'${text.replaceAll("'", "'\\''")}'`;

/** @param {Call} call @param {string} resultName @param {string} remark */
function curlCommand({ input, operation, query }, resultName, remark) {
  // Terminals cut long lines. A line of JSON Lines must stay whole.
  const text = input.paths || input.type ? input.text : input.text?.replace(/[-+\d.e,[\]]{100,}?,/g, "$&\n");
  const command = [
    `curl --fail-with-body ${shellWord(address(`v1/${operation}`, query))}`,
    ...(token() ? ['-H "Authorization: Bearer $QUANTD_TOKEN"'] : []),
    ...(input.type ? [`-H 'Content-Type: ${input.type}'`] : []),
    `-o ${resultName} --data-binary ${text ? `@- <<'END'\n${text}\nEND\n` : shellWord(`@./${input.file.name}`)}`,
  ];
  const notes = [
    remark,
    text ? "The command holds your numbers." : `Run it in the folder of ${input.file.name}.`,
    token() && "First set the variable to your token: export QUANTD_TOKEN=…",
  ];
  return { command: command.join(" \\\n  "), note: notes.filter(Boolean).join(" ") };
}

/** Its name follows from its contents, so that no command meets an older profile of that name. @param {string} kind @param {object} profile */
function profileDownload(kind, profile) {
  const text = JSON.stringify(profile);
  let hash = 2166136261; // FNV-1a
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 16777619);
  const title = `${kind}-${(hash >>> 0).toString(36)}`;
  const steps = "Download it into a folder named profiles, and give this server the option “--profiles profiles”.";
  return { label: "Download profile", name: `${title}.json`, make: async () => new Blob([text]), title, steps };
}

/** @param {Blob} blob @param {string} name */
function save(blob, name) {
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

/** It says what it does while it acts, and takes no second press meanwhile. @param {string} label @param {string} doing @param {() => Promise<unknown>} act */
function actionButton(label, doing, act) {
  const button = /** @type {HTMLButtonElement} */ (withText("button", label));
  button.onclick = async ({ detail: clicks }) => {
    if (clicks > 1 || button.ariaDisabled) return; // a disabled button would lose the focus
    element("error").hidden = true;
    Object.assign(button, { ariaDisabled: "true", textContent: doing });
    await act().catch(showError);
    Object.assign(button, { ariaDisabled: null, textContent: label });
  };
  return button;
}

/** The clipboard's own interface is absent on plain HTTP. */
function copyCommand() {
  const button = /** @type {HTMLElement} */ (document.activeElement);
  getSelection()?.selectAllChildren(element("command"));
  document.execCommand("copy");
  button.focus();
  return new Promise((resolve) => setTimeout(resolve, 1000));
}

/** @param {Shown} shown */
function showExports({ verdict, command, note, downloads }) {
  element("verdict").textContent = verdict ?? "";
  element("command").textContent = command;
  element("command-note").textContent = note;
  element("actions").replaceChildren(
    actionButton("Copy command", "Copied", copyCommand),
    ...downloads.map(({ label, name, make }) =>
      actionButton(label, "Preparing…", async () => save(await make(), name)),
    ),
  );
}
