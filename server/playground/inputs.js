// Each way of giving a tensor ends in a File, which is posted as it is.

/** Seeded, so that a sample is the same on every visit. @param {number} seed */
function normalNumbers(seed) {
  const uniform = () => (seed = (seed * 48271) % 2147483647) / 2147483647;
  return () => Math.sqrt(-2 * Math.log(uniform())) * Math.cos(2 * Math.PI * uniform());
}

/**
 * @param {number} rows
 * @param {number} columns
 * @param {(row: number, column: number) => number} value
 */
function matrix(rows, columns, value) {
  return Array.from({ length: rows }, (_, row) =>
    Array.from({ length: columns }, (_, column) => Number(value(row, column).toPrecision(5))),
  );
}

/** @type {Record<string, { label: string, make: (normal: () => number) => unknown }>} */
const SAMPLES = {
  embeddings: {
    label: "Embeddings, 300 × 64",
    make: (normal) => matrix(300, 64, (_, column) => 0.1 * normal() + 0.05 * Math.sin(column * column)),
  },
  weights: {
    label: "Weights with uneven channels, 32 × 256",
    make: (normal) => matrix(32, 256, (row) => 0.01 * 1.12 ** row * normal()),
  },
  activations: {
    label: "Activations with outliers, 20,000",
    make: (normal) => matrix(1, 20000, () => Math.exp(0.7 * normal()))[0],
  },
};

/** @param {string} key */
function sampleFile(key) {
  return new File([JSON.stringify(SAMPLES[key].make(normalNumbers(20240607)))], `${key}.json`);
}

/** JSON as it is, or rows of numbers as a spreadsheet or NumPy prints them. @param {string} text */
function pastedFile(text) {
  text = text.trim();
  if (/^[[{]/.test(text) && (text.includes(",") || text.includes(":"))) return new File([text], "pasted.json");
  if (/\d,\d/.test(text) && /[;\t]/.test(text)) {
    throw new Error("A comma in these numbers may be a decimal or a thousands mark. Write them like 1234.5.");
  }
  /** What is no number goes as a string, for the server to point at. @param {string} word */
  const spell = (word) => {
    const number = Number(word.replace("−", "-").replace(/inf$/i, "Infinity"));
    return Number.isNaN(number) && !/^nan$/i.test(word) ? JSON.stringify(word) : String(number);
  };
  const lines = text.startsWith("[") ? text.split("]") : text.split(/[\r\n]+/);
  const rows = lines
    .map((line) =>
      line
        .split(/[\s,;[]+/)
        .filter(Boolean)
        .map(spell),
    )
    .filter((row) => row.length);
  const isMatrix = rows.length > 1 && rows.some((row) => row.length > 1);
  return new File([`[${rows.map((row) => (isMatrix ? `[${row}]` : row))}]`], "pasted.json");
}

/** @typedef {{ dtype: string, shape: number[], data_offsets: number[] }} TensorEntry */

/**
 * Null for any other kind of file, and for a broken one, whose fault the server will name.
 * @param {Blob} file
 * @returns {Promise<{ tensors: Record<string, TensorEntry>, data: Blob } | null>}
 */
async function readSafetensors(file) {
  try {
    const length = Number(new DataView(await file.slice(0, 8).arrayBuffer()).getBigUint64(0, true));
    if (length > file.size) return null;
    const { __metadata__, ...tensors } = JSON.parse(await file.slice(8, 8 + length).text());
    return { tensors, data: file.slice(8 + length) };
  } catch {
    return null;
  }
}
