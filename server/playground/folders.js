// Which of several files hold a model's weights, and whether quantd convert would read them.

/**
 * @typedef {object} Model
 * @property {File[]} files Those with the weights.
 * @property {boolean} [isGguf]
 * @property {{ config: any, names: string[] }} [folder] Absent for a file that came alone.
 */

const [LONE_SHARD, INDEX_FILE] = ["model.safetensors", "model.safetensors.index.json"];

/** Python writes NaN and Infinity into such files. @param {File} file */
async function readSettings(file) {
  const text = (await file.text()).replace(/"(?:[^"\\]|\\.)*"|NaN|-?Infinity/g, (word) =>
    word[0] === '"' ? word : "null",
  );
  const settings = parsedOrNull(text);
  if (settings?.constructor !== Object)
    throw new Error(`${file.name} is not a valid JSON object. Mend it, or fetch it again.`);
  return settings;
}

/** @param {File} file */
async function tensorsOfShard(file) {
  const contents = (await readSafetensors(file)) ?? (await fileInput(file)).contents; // which names a usual mistake
  const end = greatest(Object.values(contents?.tensors ?? {}).map((entry) => entry?.data_offsets?.[1]));
  if (end !== contents?.data.size) throw new Error(`${file.name} is cut off or damaged. Fetch it again.`);
  return Object.keys(contents.tensors);
}

/** The shards that loaders read, and the tensors that any index promises. @param {Map<string, File>} files @param {any} config @param {string[]} others */
async function listShards(files, config, others) {
  const named = config.transformers_weights;
  if (typeof named === "string" && named !== LONE_SHARD && named !== INDEX_FILE && !named.endsWith(".json"))
    return { names: [named], promised: [] };
  const index = files.get(String(named).endsWith(".json") ? named : INDEX_FILE);
  const map = (index && (await readSettings(index)).weight_map) ?? {};
  const listed = [...new Set(Object.values(map).map((name) => String(name).replace(/^\.\//, "")))].sort();
  const hasLoneShard = files.has(LONE_SHARD);
  if (hasLoneShard && !listed.some((name) => files.has(name))) return { names: [LONE_SHARD], promised: [] };
  if (hasLoneShard && listed.some((name) => name !== LONE_SHARD))
    throw new Error(
      `The folder has both ${LONE_SHARD} and an index of other shards. Remove whichever is not the model.`,
    );
  if (listed.length) return { names: listed, promised: Object.keys(map) };
  if (others.length === 1 && !others[0].includes("-of-")) return { names: others, promised: [] };
  throw new Error(`The folder has shards, but no ${INDEX_FILE} that lists them. Fetch that file too.`);
}

/** @param {Map<string, File>} files @param {File} configFile @returns {Promise<Input>} */
async function folderInput(files, configFile) {
  const config = await readSettings(configFile);
  const all = [...files.keys()].filter((name) => /^(?!\.|consolidated).*\.safetensors$/.test(name));
  if (!all.length)
    throw new Error(
      "The folder has no safetensors weights. Load the model in transformers, and write it with save_pretrained.",
    );
  const { names, promised } = await listShards(files, config, all);
  const [shards, tensors] = [/** @type {File[]} */ ([]), new Set()];
  for (const name of names) {
    const shard = files.get(name);
    if (!shard) throw new Error(`The shard ${name} is missing from the folder. Fetch it again.`);
    shards.push(shard);
    for (const tensor of await tensorsOfShard(shard)) tensors.add(tensor);
  }
  const lost = promised.find((tensor) => !tensors.has(tensor));
  if (lost) throw new Error(`The index lists ${lost}, which no shard has. Fetch the model again.`);
  for (const [name, file] of files) {
    if (!all.includes(name) || names.includes(name)) continue;
    const isCopy = (await tensorsOfShard(file)).some((tensor) => tensors.has(tensor));
    if (name.includes("-of-") && !isCopy)
      throw new Error(`${name} is a shard that no index lists. Fetch the index again, or remove that shard.`);
  }
  return { ...(await fileInput(shards[0])), model: { files: shards, folder: { config, names: [...files.keys()] } } };
}

/** Several files make sense only as a model's folder. @param {File[]} list @returns {Promise<Input>} */
async function filesInput(list) {
  if (!list.length)
    throw new Error(
      "The browser shows no file in this folder. It hides links, such as those of a snapshot in the hub's cache. " +
        "Press Choose Files, and pick all files within the folder that has config.json.",
    );
  const files = new Map(list.map((file) => [file.name, file]));
  if (list.some(({ name }) => name.startsWith("adapter_model.")))
    throw new Error(
      "This holds an adapter. Drop the folder of the model alone, and add --adapter FOLDER to the command.",
    );
  if (list.length === 1) return fileInput(list[0]);
  const config = files.get("config.json");
  /** @param {string} suffix */
  const having = (suffix) => list.filter(({ name }) => name.toLowerCase().endsWith(suffix));
  const [ggufs, shards] = [having(".gguf"), having(".safetensors")];
  if (ggufs.length === 1 && !shards.length) return fileInput(ggufs[0]);
  if (ggufs.length && !shards.length)
    throw new Error(`These hold ${ggufs.length} GGUF files. Drop one, or of a split model its first part.`);
  if (config) return folderInput(files, config);
  if (shards.length)
    throw new Error("These files lack the model's config.json. Drop its whole folder, or one file alone.");
  throw new Error(`These are ${list.length} files of data. Drop one at a time.`);
}

/** Those that lie directly in a folder that was picked. @param {File[]} files */
const filesAtTop = (files) => files.filter(({ webkitRelativePath }) => webkitRelativePath.split("/").length === 2);

/** The files of a drop, with those that lie directly in a folder. @param {DataTransfer} transfer @returns {Promise<File[]>} */
async function droppedFiles(transfer) {
  const entry = transfer.items.length === 1 ? transfer.items[0].webkitGetAsEntry() : null;
  if (!entry?.isDirectory) return [...transfer.files];
  const reader = /** @type {FileSystemDirectoryEntry} */ (entry).createReader();
  /** @type {Promise<File>[]} */
  const files = [];
  for (;;) {
    /** @type {FileSystemEntry[]} */
    const entries = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (!entries.length) return Promise.all(files);
    for (const inner of /** @type {FileSystemFileEntry[]} */ (entries))
      if (inner.isFile) files.push(new Promise((resolve, reject) => inner.file(resolve, reject)));
  }
}
