// Drives the playground, and holds what it shows against the API: playground.js URL URL-WITH-A-TOKEN.
// It runs in a folder that test_ecosystem.py has filled, and leaves screenshots there.
import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { chromium } from "playwright-core";

const [url, guardedUrl] = process.argv.slice(2);
const browser = await chromium.launch({ executablePath: execSync("command -v chromium").toString().trim() });
const page = await browser.newPage({ viewport: { width: 1280, height: 960 } });
const faults = [];
page.on("pageerror", (error) => faults.push(error.message));
page.on("console", (message) => message.text().includes("Content Security Policy") && faults.push(message.text()));
page.on(
  "request",
  (request) => /^(http:\/\/127\.0\.0\.1:|blob:|data:)/.test(request.url()) || faults.push(request.url()),
);

const shown = (selector) => page.locator(selector).textContent();
const api = async (target, body) => (await fetch(`${url}/v1/${target}`, { method: "POST", body })).json();

const saved = (name) => JSON.parse(readFileSync(name));
const term = (name) => page.locator(`dt:text-is("${name}") + dd`).textContent();

async function settled(text) {
  await page.locator("#summary", { hasText: text }).waitFor();
  await page.locator('#results[aria-busy="false"]').waitFor();
}

async function refused(text) {
  await page.locator("#error", { hasText: text }).waitFor();
  await page.locator("#results").waitFor({ state: "hidden" });
}

async function download(button) {
  const [file] = await Promise.all([page.waitForEvent("download"), page.click(button)]);
  return readFileSync(await file.path());
}

async function type(values) {
  for (const [id, value] of Object.entries(values)) await page.fill(`#${id}`, value);
  await page.click(".primary");
}

async function runCurl() {
  execSync("sh", { input: await shown("#curl"), stdio: "pipe", env: { ...process.env, QUANTD_TOKEN: "open-sesame" } });
}

async function photograph(name) {
  await page.screenshot({ path: `${name}-wide.png`, fullPage: true });
  await page.setViewportSize({ width: 360, height: 800 });
  await page.screenshot({ path: `${name}-narrow.png`, fullPage: true });
  const cut = await page.evaluate(() =>
    [...document.querySelectorAll("html, section, td, th, svg text")]
      .filter((part) => {
        const { x, width } = part.getBBox?.() ?? part.getBoundingClientRect();
        return (
          x < 0 ||
          x + width > (part.ownerSVGElement?.viewBox.baseVal.width ?? innerWidth) ||
          (!part.getBBox && part.scrollWidth > innerWidth)
        );
      })
      .map((part) => part.textContent.slice(0, 40)),
  );
  assert.deepEqual(cut, [], "cut off on a phone");
  await page.setViewportSize({ width: 1280, height: 960 });
}

async function expectFigures(query, body) {
  const loss = await api(`evaluate?${query}&bins=48`, body);
  assert.equal(Number(await term("RMS error")), Number(loss.rmse.toPrecision(4)));
  assert.equal(Number(await term("Largest error")), Number(loss.max_abs_error.toPrecision(4)));
  assert.equal(await term("Signal to noise"), `${loss.sqnr_db.toFixed(1)} dB`);
  assert.equal(parseFloat(await term("Clipped")), Number(((100 * loss.clipped) / loss.count).toPrecision(3)));
  assert.equal(await page.locator("#distribution .bar").count(), loss.histogram.counts.filter(Boolean).length);
  const { output } = await api(`quantize?${query}&format=json`, body);
  assert.ok((await term("output")).startsWith(output.flat(2).slice(0, 12).join(", ")));
}

const npy = readFileSync("dropped.npy");

const SCENES = {
  async "a sample's curl command gives the page's result"() {
    await page.selectOption("#format", "json");
    await runCurl();
    assert.deepEqual(JSON.parse(await download("#save-result")), saved("codes.json"));
    const { schemas } = (await (await fetch(`${url}/openapi.json`)).json()).components;
    assert.deepEqual(await page.locator("#T option").allTextContents(), schemas.T.enum);
    await photograph("tensor");
  },

  async "pasted numbers are read rightly, or refused by name"() {
    // prettier-ignore
    const readings = {
      "1\t.5\r\n-2.\t4e1\r\n": [[1, 0.5], [-2, 40]],
      "array([1., 2.])": [1, 2],
      "tensor([[1., 2.],\n  [3., -4.]], device='cuda:0')": [[1, 2], [3, -4]],
      "[1., 2., np.float32(3.0)]": [1, 2, 3],
      "[[[1. 2.]\n  [3. 4.]]\n\n [[5. 6.]\n  [7. 8.]]]": [[[1, 2], [3, 4]], [[5, 6], [7, 8]]],
      "1.5,2\n3,4.5": [[1.5, 2], [3, 4.5]],
    };
    await page.selectOption("#format", "json");
    for (const [pasted, numbers] of Object.entries(readings)) {
      await type({ pasted });
      const codes = JSON.parse(await download("#save-result"));
      assert.deepEqual(codes, await api("quantize?T=qint8&mode=SCALED", JSON.stringify(numbers)), pasted);
    }
    // prettier-ignore
    const refusals = [
      ["1,234.50\n17.25", "thousands"], ["1\t\t3\n4\t5\t", "Row 1 has an empty cell"], ["0,5\n1,25", "decimal"],
      ["1\n\n3", "Row 2 has an empty cell"], ["0,5\t1,5", "decimal"], ["[1. 2. ... 9.]", "shortened"],
      ["[0,5 1,5]", "decimal"], ["price\n1", "headings"], ["1, nan", "at position 1"],
    ];
    for (const [pasted, mention] of refusals) {
      await type({ pasted });
      await refused(mention);
    }
    await page.check("#non_finite");
    await settled("shape [2]");
  },

  async "a download follows the setting that was just typed"() {
    const name = "<img src=x>'s.npy";
    writeFileSync(name, npy);
    await page.setInputFiles("#file", name);
    await settled(name);
    await page.fill("#max_range", "0.25");
    assert.equal(JSON.parse(await download("#save-profile")).max_range, 0.25);
    await expectFigures("T=qint8&mode=SCALED&max_range=0.25", npy);
    assert.match(await shown("#curl"), /max_range=0.25/);

    await page.selectOption("#format", "npy");
    await type({ max_range: "", axis: "-1" });
    await settled(name);
    await runCurl();
    assert.deepEqual(await download("#save-result"), readFileSync("codes.safetensors"));
    assert.equal(await page.locator("img").count(), 0);
  },

  async "the best of each width is named, whatever is selected"() {
    await page.setInputFiles("#file", "dropped.npy");
    await page.selectOption("#T", "qint4");
    await page.check("#symmetric");
    await settled("qint4, AFFINE");
    await expectFigures("T=qint4&symmetric=true", npy);
    assert.match(await shown("#modes tr:has(mark:text('4 bits')) th"), /^quint4, blocks of 32/);
    const binary = await api("evaluate?T=qint8&mode=BINARY&metric=cosine", npy);
    assert.equal(await shown("#modes tr:last-child td:last-child"), binary.recall_at_10.toFixed(3));
  },

  async "a profile of the server takes the settings' place"() {
    await type({ pasted: "3, -256, 6" });
    await page.selectOption("#profile", "steps");
    await settled("shape [3]");
    assert.equal(await term("output"), "3, -128, 2");
  },

  async "a wrong file is named, with what to do"() {
    // prettier-ignore
    const files = [
      ["empty.npy", "", "is empty"], ["photo.png", "\x89PNG\r\n\x1a\n", "is an image"],
      ["arrays.npz", "PK\x03\x04", "is an archive"], ["table.csv", "a,b\n1,2", "headings"],
    ];
    for (const [name, bytes, mention] of files) {
      writeFileSync(name, bytes, "latin1");
      await page.setInputFiles("#file", name);
      await refused(mention);
    }
    writeFileSync("changing.npy", npy);
    await page.setInputFiles("#file", "changing.npy");
    await settled("changing.npy");
    writeFileSync("changing.npy", npy.subarray(0, 200));
    await type({});
    await refused("changed on disk");
  },

  async "embedding replies and JSON Lines need no settings"() {
    const rows = Array.from({ length: 12 }, (_, i) => [Math.sin(i), Math.cos(i), i / 9]);
    const data = rows.map((row) => ({ embedding: Buffer.from(new Float32Array(row).buffer).toString("base64") }));
    writeFileSync("reply.json", JSON.stringify({ object: "list", data }, null, 2));
    await page.setInputFiles("#file", "reply.json");
    await settled("shape [12, 3]");
    await expectFigures("T=qint8&mode=SCALED", JSON.stringify(rows));

    writeFileSync("rows.jsonl", rows.map((vector, id) => JSON.stringify({ id, tags: [1], vector })).join("\n"));
    await page.setInputFiles("#file", "rows.jsonl");
    await settled("rows.jsonl");
    await page.selectOption("#format", "json");
    await page.selectOption("#goal", "recall");
    await runCurl();
    assert.deepEqual(saved("codes.json").ids, [...rows.keys()]);
    await photograph("embeddings");
  },

  async "a checkpoint gets its report"() {
    await page.setInputFiles("#file", "model.safetensors");
    await page.selectOption("#scheme", "W4A16");
    await settled("a model in W4A16");
    const report = await api("quantize_checkpoint?scheme=W4A16&format=json", readFileSync("model.safetensors"));
    assert.equal(await term("Signal to noise"), `${report.sqnr_db.toFixed(1)} dB`);
    assert.equal(await page.locator("#losses .bar").count(), report.tensors.filter((t) => t.converted).length);
    assert.equal(await page.locator("#schemes tr").count(), 8);
    await runCurl();
    assert.deepEqual(await download("#save-result"), readFileSync("quantized.safetensors"));
    await photograph("model");
    await page.selectOption("#tensor", "<b>w</b>");
    await settled("shape [3]");
    assert.equal(await page.locator("b").count(), 0);
  },

  async "no token and a wrong one are told apart"() {
    await page.goto(guardedUrl);
    await refused("asks for a token");
    await type({ token: "open-barley" });
    await refused("does not know this token");
    await type({ token: "open-sesame" });
    await settled("shape [200, 64]");
    assert.ok(!(await shown("#curl")).includes("open-sesame"));
    assert.match(await shown("#curl-note"), /export QUANTD_TOKEN/);
    await runCurl();
  },
};

try {
  for (const [name, scene] of Object.entries(SCENES)) {
    console.log(name);
    await page.goto(url);
    await settled("embeddings");
    await scene();
  }
  assert.deepEqual(faults, []);
} finally {
  await browser.close();
}
