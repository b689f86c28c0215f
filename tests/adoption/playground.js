// Drives the playground, and holds what it shows against the API: playground.js URL URL-WITH-A-TOKEN.
// It runs in a folder that test_ecosystem.py has filled, and leaves screenshots there.
import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { readFileSync } from "node:fs";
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

async function settled(text) {
  await page.locator("#summary", { hasText: text }).waitFor();
  await page.locator('#results[aria-busy="false"]').waitFor();
}

async function download(button) {
  const [file] = await Promise.all([page.waitForEvent("download"), page.click(button)]);
  return readFileSync(await file.path());
}

async function expectFigures(query, body) {
  const loss = await api(`evaluate?${query}&bins=48`, body);
  assert.equal(await shown("#count"), loss.count.toLocaleString("en"));
  assert.equal(Number(await shown("#rmse")), Number(loss.rmse.toPrecision(4)));
  assert.equal(Number(await shown("#max_abs_error")), Number(loss.max_abs_error.toPrecision(4)));
  assert.equal(await shown("#sqnr_db"), `${loss.sqnr_db.toFixed(1)} dB`);
  assert.equal(parseFloat(await shown("#clipped")), Number(((100 * loss.clipped) / loss.count).toPrecision(3)));
  assert.equal(await page.locator("#distribution .bar").count(), loss.histogram.counts.filter(Boolean).length);
  assert.equal(await shown('#modes [aria-current="true"] td >> nth=0'), await shown("#rmse"));
}

try {
  await page.goto(url);
  await settled("embeddings.json");
  await expectFigures("T=qint8&mode=SCALED", await download("#save-input"));

  await page.fill("#min_range", "-0.25");
  await page.fill("#max_range", "0.25");
  await page.keyboard.press("Enter");
  await page.locator("#curl", { hasText: "max_range=0.25" }).waitFor();
  await settled("embeddings.json");
  await page.screenshot({ path: "wide.png", fullPage: true });

  const npy = readFileSync("dropped.npy");
  const dataTransfer = await page.evaluateHandle(
    (bytes) => {
      const transfer = new DataTransfer();
      transfer.items.add(new File([new Uint8Array(bytes)], "<img src=x>'s.npy"));
      return transfer;
    },
    [...npy],
  );
  await page.dispatchEvent("#drop", "drop", { dataTransfer });
  await settled("<img src=x>'s.npy");
  await expectFigures("T=qint8&mode=SCALED&min_range=-0.25&max_range=0.25", npy);

  for (const [id, value] of Object.entries({ min_range: "", max_range: "", axis: "-1" }))
    await page.fill(`#${id}`, value);
  await page.selectOption("#mode", "AFFINE");
  await settled("AFFINE");
  const query = "T=qint8&mode=AFFINE&axis=-1";
  await expectFigures(query, npy);
  const binary = await api("evaluate?T=qint8&mode=BINARY&metric=cosine", npy);
  assert.equal(Number(await shown("#modes tr:last-child td:last-child")), Number(binary.recall_at_10.toPrecision(4)));
  assert.deepEqual(JSON.parse(await download("#save-profile")), await api(`calibrate?${query}`, npy));
  await page.selectOption("#format", "json");
  const codes = await api(`quantize?${query}&format=json`, npy);
  assert.deepEqual(JSON.parse(await download("#save-result")), codes);
  execSync(`cp dropped.npy "<img src=x>'s.npy" && ${await shown("#curl")} -s`);
  assert.deepEqual(JSON.parse(readFileSync("codes.json")), codes);

  await page.setViewportSize({ width: 380, height: 800 });
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), "the page overflows");
  await page.screenshot({ path: "narrow.png", fullPage: true });

  await page.fill("#axis", "5");
  await page.keyboard.press("Enter");
  await page.locator("#error", { hasText: "axis is 5" }).waitFor();
  assert.equal(await shown("#error"), `400: ${(await api("quantize?T=qint8&axis=5&format=json", npy)).error}`);
  assert.ok(await page.locator("#results").isHidden());

  await page.fill("#axis", "");
  await page.setInputFiles("#file", "model.safetensors");
  await settled("shape [3]");
  assert.deepEqual((await page.locator("#tensor option").allTextContents()).sort(), ["<b>w</b>", "z"]);
  assert.equal(await page.locator("img, b").count(), 0);

  await page.fill("#pasted", "1\t.5\r\n-2.\t4e1\r\n");
  await page.click(".primary");
  await settled("shape [2, 2]");
  await expectFigures("T=qint8&mode=AFFINE", "[[1, 0.5], [-2, 40]]");

  await page.goto(guardedUrl);
  await page.locator("#error", { hasText: "401" }).waitFor();
  await page.fill("#token", "open-sesame");
  await page.keyboard.press("Enter");
  await settled("shape [300, 64]");
  assert.ok(!(await shown("#curl")).includes("open-sesame"));
  assert.deepEqual(faults, []);
} finally {
  await browser.close();
}
