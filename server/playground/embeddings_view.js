// How few bits a search can do with: each recipe's size and recall.

/** @typedef {{ label: string, bits: number, metric: string, ranking: string, settings: Query, needsSample?: boolean }} Recipe */

const [NEIGHBOURS, CANDIDATES, ENOUGH_VECTORS] = [10, 100, 500];
const FOUR_BITS = { T: "quint4", method: "percentile", percentile: "99.9" };
const ONE_BIT = { T: "quint8", mode: "BINARY" };
const BY_L2 = { metric: "l2", ranking: "L2", needsSample: true };
const BY_HAMMING = { bits: 1, metric: "cosine", ranking: "Hamming" };

/** @type {Recipe[]} */
// prettier-ignore
const RECIPES = [
  { label: "8 bits, a range a row", bits: 8, metric: "cosine", ranking: "cosine", settings: { T: "qint8", mode: "SCALED", axis: "rows" } },
  { label: "8 bits, one range", bits: 8, metric: "dot", ranking: "dot product", settings: { T: "qint8", mode: "SCALED" }, needsSample: true },
  { label: "8 bits, centred", bits: 8, ...BY_L2, settings: { T: "quint8", center: "true" } },
  { label: "4 bits", bits: 4, ...BY_L2, settings: FOUR_BITS },
  { label: "4 bits, centred", bits: 4, ...BY_L2, settings: { ...FOUR_BITS, center: "true" } },
  { label: "1 bit", ...BY_HAMMING, settings: ONE_BIT },
  { label: "1 bit, centred", ...BY_HAMMING, settings: { ...ONE_BIT, center: "true" }, needsSample: true },
];

let chosenRecipe = RECIPES[0];

/** @param {Input} input @param {Query} reading @param {Recipe} recipe @param {boolean} hasRecall @param {AbortSignal} signal */
async function tryRecipe(input, reading, recipe, hasRecall, signal) {
  say(`Trying ${recipe.label} on ${input.file.name}…`);
  const profile = await report({ input, operation: "calibrate", query: { ...reading, ...recipe.settings } }, signal);
  const { method, percentile, ...settings } = recipe.settings;
  const measures = hasRecall ? { metric: recipe.metric, candidates: String(CANDIDATES) } : null;
  const query = { ...reading, ...settings, ...rangesOf(profile) };
  const loss = await report({ input, operation: "evaluate", query: { ...query, ...measures } }, signal);
  /** @type {number} */
  const width = profile.input_mean?.length ?? loss.count;
  const vectors = loss.count / width;
  // With no more neighbours than candidates, rescoring would find them all by any codes.
  const rescored = vectors > CANDIDATES + 1 ? loss.rescored_recall_at_10 : undefined;
  /** @type {string[]} */
  const recalls = [loss.recall_at_10, rescored].map((recall) => recall?.toFixed(3) ?? "–");
  return { recipe, profile, query, recalls, width, vectors, bytes: Math.ceil((width * recipe.bits) / 8) };
}

/** @param {Input} input @param {Query} reading @param {AbortSignal} signal @returns {Promise<Shown>} */
async function showEmbeddings(input, reading, signal) {
  const { width, vectors } = await tryRecipe(input, reading, RECIPES[0], false, signal);
  const hasRecall = vectors > 2 * NEIGHBOURS; // in fewer, even a guess finds most neighbours
  const trials = [];
  for (const recipe of RECIPES.filter(({ needsSample }) => hasRecall || !needsSample))
    trials.push(await tryRecipe(input, reading, recipe, hasRecall, signal));
  const chosen = trials.find(({ recipe }) => recipe === chosenRecipe) ?? trials[0];

  showTerms("figures", {
    "Bytes a vector": `${chosen.bytes} of ${4 * width}`,
    "Recall at 10": chosen.recalls[0],
    "After rescoring": chosen.recalls[1],
    "Rank by": chosen.recipe.ranking,
  });
  const rows = trials.map(({ recipe, recalls, bytes }) => ({
    label: `${recipe.label}, by ${recipe.ranking}`,
    cells: [String(bytes), ...recalls],
    isChosen: recipe === chosen.recipe,
    choose: () => {
      chosenRecipe = recipe;
      chooseSettings([], {});
    },
  }));
  const note = hasRecall
    ? "Press a row to use it. Recall is the share of a vector's ten nearest that a search by codes finds. " +
      `Rescoring takes the best ${CANDIDATES} by codes, and ranks them again by their floats. ` +
      "The true neighbours are by the row's own ranking, and by cosine for bits. " +
      "Those all agree for vectors of length 1. For others, compare only rows that rank as your search does. " +
      "Recall falls as an index grows, so judge by some thousands of vectors."
    : `Recall compares each vector's ten nearest neighbours, so it needs over ${2 * NEIGHBOURS} vectors. This data has ${vectors}.`;
  showChoices("How few bits?", ["Codes", "Bytes a vector", "Recall at 10", "After rescoring"], rows, note);

  const profile = profileDownload("search", { ...chosen.profile, dimensions: width });
  const steps = `A profile gives documents and queries the same codes. ${profile.steps} This command then works for any vectors of the model.`;
  const query = { ...chosen.query, center: "", offset: String(chosen.profile.offset ?? ""), format: "json" };
  const codes = {
    label: "Download codes",
    name: "codes.json",
    make: () => post({ input, operation: "quantize", query }),
  };
  const fitsInAddress = query.offset.length < LONGEST_ADDRESS - 1000; // a longer centre needs the profile
  return {
    summary: `${input.file.name}${whereIn(reading)} → ${vectors} × ${width}, in ${chosen.recipe.label}`,
    verdict:
      vectors < ENOUGH_VECTORS
        ? `This sample is too small to tell which codes suffice. Give ${ENOUGH_VECTORS} vectors or more.`
        : "",
    ...curlCommand(
      { input, operation: "quantize", query: { profile: profile.title, ...reading, format: "json" } },
      "codes.json",
      steps,
    ),
    downloads: fitsInAddress ? [profile, codes] : [profile],
  };
}
