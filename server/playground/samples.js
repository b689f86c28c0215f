// Tensors to try.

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
    Array.from({ length: columns }, (_, column) => Number(value(row, column).toPrecision(3))),
  );
}

/** @type {Record<string, { label: string, make: (normal: () => number) => unknown }>} */
const SAMPLES = {
  embeddings: {
    label: "Embeddings, 1,000 × 64",
    make: (normal) => {
      const topics = matrix(50, 64, (_, column) => 0.06 * normal() + 0.14 * Math.sin(column * column));
      return matrix(1000, 64, (row, column) => topics[row % 50][column] + 0.04 * normal());
    },
  },
  weights: {
    label: "Uneven weights, 32 × 256",
    make: (normal) => matrix(32, 256, (row) => 0.01 * 1.12 ** row * normal()),
  },
  activations: {
    label: "Activations, 5,000",
    make: (normal) => matrix(1, 5000, () => Math.exp(0.7 * normal()))[0],
  },
};

/** @param {string} key */
const sampleText = (key) => JSON.stringify(SAMPLES[key].make(normalNumbers(20240607)));
