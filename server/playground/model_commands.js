// The commands that convert a model.

const SAMPLE_TEXTS =
  "They need quantd with llama.cpp's library, from deploy/build.sh --with-llama. sample.txt is 100 kB or more of text like that which the model will meet";

/** @param {string} name @param {string} value */
const option = (name, value) => `--${name.replace("_", "-")} ${/^[\w.]+$/.test(value) ? value : shellWord(value)}`;

/** The form's options, less what the command would take by itself. @param {Model} model @param {Query} query */
const optionsOf = ({ folder }, query) =>
  Object.entries(query)
    .filter(([name, value]) => value && !(name === "model_type" && value === folder?.config.model_type))
    .map(([name, value]) => option(name, value))
    .join(" ");

/** @param {Model} model */
const whereToRun = ({ folder, files }) => (folder ? "in the model's folder" : `in the folder of ${files[0].name}`);

/** @param {Model} model @param {string} ending */
function besideModel({ folder, files }, ending) {
  return folder ? `"$PWD-${ending}"` : shellWord(`./${resultName(files[0], ending)}`);
}

/** @param {File} file @param {string} ending */
const resultName = ({ name }, ending) => `${name.replace(/([-.](bf16|f16|f32))?\.(gguf|safetensors)$/i, "")}-${ending}`;

/** @param {Model} model @param {Query} query Has a scheme or a size. @param {boolean} needsMeasuring */
function ggufCommands(model, query, needsMeasuring) {
  const source = model.folder ? "." : shellWord(`./${model.files[0].name}`);
  const [result, statistics] = [`${query.size ?? query.scheme}.gguf`, "stats.gguf"].map((ending) =>
    besideModel(model, ending),
  );
  const convert = `quantd convert ${source} ${result} ${optionsOf(model, query)}`;
  if (!needsMeasuring)
    return { command: convert, note: `Run it ${whereToRun(model)}. llama.cpp loads the result as it is.` };
  return {
    command: [
      `{ test -e ${statistics} || quantd measure ${source} ${statistics} --text sample.txt; }`,
      `${convert} --importance ${statistics}`,
      `quantd compare ${source} ${result} --text unseen.txt`,
    ].join(" &&\n"),
    note: `Run these ${whereToRun(model)}. ${SAMPLE_TEXTS}, and unseen.txt is 10 kB or more of other text. The last prints the loss.`,
  };
}

/** @param {Model} model @param {Query} query @param {boolean} canPost @returns {Omit<Shown, "summary">} */
function modelExports(model, query, canPost) {
  const [file] = model.files;
  if (model.folder)
    return {
      command: `quantd convert . ${besideModel(model, query.scheme)} ${optionsOf(model, query)}`,
      note: `Run it ${whereToRun(model)}. It writes a new folder beside that one, with the configuration that a loader needs.`,
      downloads: [],
    };
  const call = { input: { file }, operation: "quantize_checkpoint", query };
  const name = resultName(file, `${query.scheme}.${model.isGguf ? "gguf" : "safetensors"}`);
  if (model.isGguf)
    return {
      ...ggufCommands(model, query, false),
      downloads: canPost ? [{ label: "Download model", name, make: () => post(call) }] : [],
    };
  const remark = "This converts one file, which no loader takes alone. For a model that loads, drop its whole folder.";
  return { ...curlCommand(call, shellWord(`./${name}`), remark), downloads: [] };
}
