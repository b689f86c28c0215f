// Drives the playground, and holds what it shows against the API: playground.js URL URL-WITH-A-TOKEN [SCENES].
// It runs in a folder that test_ecosystem.py has filled, and leaves screenshots there.
import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import {
  cpSync,
  existsSync,
  mkdirSync,
  readFileSync,
  readdirSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { resolve } from "node:path";
import { chromium } from "playwright-core";

const [url, guardedUrl, only = ""] = process.argv.slice(2);
const [DESKTOP, PHONE] = [
  { width: 1280, height: 960 },
  { width: 360, height: 800 },
];
const browser = await chromium.launch({ executablePath: execSync("command -v chromium").toString().trim() });
const page = await browser.newPage({ viewport: DESKTOP });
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
const button = (label) => page.getByRole("button", { name: label });

const focused = () => page.evaluate(() => document.activeElement.id || document.activeElement.textContent);

async function ended() {
  await page.locator('#results[aria-busy="false"]').waitFor({ state: "attached" });
  return (await page.locator("#error").isVisible()) ? `Error: ${await shown("#error")}` : shown("#summary");
}

async function settled(text) {
  const said = await ended();
  assert.ok(!said.startsWith("Error") && said.includes(text), `wanted ${text}, got ${said}`);
}

async function refused(text) {
  const said = await ended();
  assert.ok(said.startsWith("Error") && said.includes(text), `wanted ${text}, got ${said}`);
  assert.ok(await page.locator("#results").isHidden());
}

let downloadedName;

async function download(label) {
  const [file] = await Promise.all([page.waitForEvent("download"), button(label).click()]);
  downloadedName = file.suggestedFilename();
  return readFileSync(await file.path());
}

async function type(values) {
  for (const [id, value] of Object.entries(values)) await page.fill(`#${id}`, value);
  await page.evaluate(() => document.activeElement.blur());
  await page.click(".primary");
}

async function give(name, contents) {
  if (contents !== undefined) writeFileSync(name, typeof contents === "string" ? contents : JSON.stringify(contents));
  await page.setInputFiles("#file", name);
}

/** As from a file manager, which alone can bring a folder. */
async function drop(path) {
  const session = await page.context().newCDPSession(page);
  const data = { items: [], files: [resolve(path)], dragOperationsMask: 1 };
  for (const type of ["dragEnter", "dragOver", "drop"])
    await session.send("Input.dispatchDragEvent", { type, x: 200, y: 200, data });
  await page.waitForFunction(() => !document.querySelector("#sample").value);
}

async function runCommand(cwd = ".") {
  const env = { ...process.env, QUANTD_TOKEN: "open-sesame", PWD: resolve(cwd) };
  execSync("sh -e", { input: await shown("#command"), stdio: "pipe", cwd, env });
}

/** Saves a profile where the server finds it, and waits until it has. */
async function install(name, profile) {
  writeFileSync(`profiles/${name}.json`, profile);
  process.kill(Number(process.env.SERVER_PID), "SIGHUP");
  for (let tries = 0; tries < 300; tries++) {
    if ((await (await fetch(`${url}/v1/profiles/${name}`)).text()) === profile.toString()) return;
    await page.waitForTimeout(20);
  }
  assert.fail(`the server does not take ${profile}`);
}

async function photograph(name) {
  await page.evaluate(() => scrollTo(0, 0));
  await page.screenshot({ path: `${name}-wide.png`, fullPage: true });
  await page.setViewportSize(PHONE);
  await page.evaluate(() => scrollTo(0, 0));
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
  await page.$$eval("body *", (parts) => parts.forEach((part) => (part.style.fontSize = "26px")));
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), PHONE.width, "too wide in large text");
  await page.$$eval("body *", (parts) => parts.forEach((part) => (part.style.fontSize = "")));
  const heights = await page.$$eval("select, button, summary", (parts) => parts.map((part) => part.offsetHeight));
  assert.ok(Math.min(...heights.filter(Boolean)) >= 44, "too small for a finger");
  await page.setViewportSize(DESKTOP);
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
const rows = Array.from({ length: 40 }, (_, i) => [2 + Math.sin(i), Math.cos(i * i), i / 9, 1]);
const base64 = (row) => Buffer.from(new Float32Array(row).buffer).toString("base64");

const SCENES = {
  async "a sample's command gives the page's result"() {
    await runCommand();
    assert.deepEqual(await download("Download safetensors"), readFileSync("codes.safetensors"));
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
      "[[1,2], [3,4]]": [[1, 2], [3, 4]],
      "0.5,1": [0.5, 1], "1, 2, 3,": [1, 2, 3], "tensor(-0.0171)": [-0.0171], "0.5, 1.25, -3.75": [0.5, 1.25, -3.75],
      "0.1, 0.2, 0.3,\n0.4, 0.5": [0.1, 0.2, 0.3, 0.4, 0.5], "(0.1, 0.2)": [0.1, 0.2], "c(0.1, 0.2)": [0.1, 0.2],
      "x = [1 2; 3 4];": [[1, 2], [3, 4]], "[array([1., 2.]), array([3., 4.], dtype=float32)]": [[1, 2], [3, 4]],
      "0.0 0.5\n1 0.25": [[0, 0.5], [1, 0.25]], "Parameter containing:\ntensor([1., 2.], requires_grad=True)": [1, 2],
      "<tf.Tensor: shape=(2,), dtype=float32, numpy=array([1., 2.], dtype=float32)>": [1, 2],
      "tf.Tensor([1. 2.], shape=(2,), dtype=float32)": [1, 2],
    };
    for (const [pasted, numbers] of Object.entries(readings)) {
      await type({ pasted });
      await settled("pasted");
      const codes = JSON.parse(await download("Download JSON"));
      assert.deepEqual(codes, await api("quantize?T=qint8&mode=SCALED", JSON.stringify(numbers)), pasted);
      await page.waitForTimeout(120); // Chromium drops downloads past ten a second
    }
    // prettier-ignore
    const refusals = [
      ["1,234.50\n17.25", "thousands"], ["1\t\t3\n4\t5\t", "Row 1 has an empty cell"], ["0,5\n1,25", "decimal"],
      ["1\n\n3", "Row 2 has an empty cell"], ["0,5\t1,5", "decimal"], ["[1. 2. ... 9.]", "shortened"],
      ["[0,5 1,5]", "decimal"], ["0,5, 1,25, -3,75", "decimal"], ["1,234.50, 2,500.00", "thousands"],
      ["[0,5, 1,25]", "decimal"], ["1,5\u00a0\n\u00a02,5", "decimal"], ["1.234,5; 7", "decimal"],
      ["0,1,2\n0.5,0.25,1.5", "first row counts"], ["0    0.12\n1   -0.53\n2    0.77", "first column counts"],
      ["torch.randn([3, 4])", "outside the brackets"], ["np.zeros(5)", "not a number"], ["[np.log(2)]", "not a number"],
      ["np.array([1, 2], dtype=np.float32) * 0.01", "outside the brackets"],
      ['{"input": [0, 1], "T": "quint8", "mode": "AFFINE", "scale": 0.5}', "no field for the request's “scale”"],
      ["1 234\n17", "thousands"], ["price\n1", "headings"], ["1, nan", "at position 1"],
    ];
    for (const [pasted, mention] of refusals) {
      await type({ pasted });
      await refused(mention);
    }
    await page.check("#non_finite");
    await settled("shape [2]");
    await type({ pasted: execSync("quantd --help | grep curl").toString() });
    await settled("quint8, MIN_COMBINED");
    assert.equal(await term("output"), "0, 43, 128, 255");
  },

  async "a request's settings go into the form and the profile, and leave with it"() {
    const query = "T=qint8&mode=scaled&min_range=-127&max_range=127&round_mode=half_to_even&narrow_range=1";
    await type({ pasted: `curl 'localhost:8080/v1/quantize?${query}' -d '[0.5, 1.5, 2.5, -200]'` });
    await settled("qint8, SCALED");
    assert.equal(await term("output"), "0, 2, 2, -127");
    await install("it", await download("Download profile"));
    await expectFigures("profile=it", "[0.5, 1.5, 2.5, -200]");
    await type({ pasted: "-1e-4, 5e-5, 1e-4" });
    await settled("shape [3]");
    assert.equal(await term("output"), "-127, 64, 127");
  },

  async "a profile gives the codes that were shown"() {
    const name = "<img src=x>'s.npy";
    writeFileSync(name, npy);
    await give(name);
    for (const method of ["minmax", "percentile", "mse"]) {
      await page.selectOption("#T", "qint4");
      await page.selectOption("#method", method);
      await settled(name);
      await install("it", await download("Download profile"));
      await expectFigures("profile=it", npy);
    }
    await type({ max_range: "-99" }); // below all that a calibration would find
    await settled(name);
    await install("it", await download("Download profile"));
    await expectFigures("profile=it", npy);

    await type({ max_range: "", axis: "-1" });
    await settled(name);
    await runCommand();
    assert.deepEqual(await download("Download safetensors"), readFileSync("codes.safetensors"));
    assert.equal(await page.locator("img").count(), 0);
    await type({ min_range: "2", max_range: "1" });
    await refused("“Range from” 2 is above “Range to” 1");
  },

  async "a row can be picked, and a mode brings a type that it takes"() {
    await button("quint8, a scale a row").click();
    await settled("quint8, AFFINE");
    assert.equal(await page.inputValue("#axis"), "rows");
    const cells = await page.$$eval("#choices tbody tr", (all) =>
      all.map((row) => [
        row.querySelector("mark")?.textContent,
        ...[1, 2].map((i) => parseFloat(row.cells[i].textContent)),
      ]),
    );
    for (const bits of [8, 4]) {
      const [winner, ...others] = cells.filter((row) => row[1] >= bits && row[1] < 2 * bits);
      assert.equal(winner[0], `best in ${bits} bits`);
      for (const [mark, size, sqnr] of others)
        assert.ok(!mark && (sqnr <= winner[2] || size > (bits === 8 ? 8.5 : 5.5)));
    }
    assert.match(
      await shown("#verdict"),
      /^Best in 8 bits: quint8, a scale a row, in AFFINE\. Best in 4 bits: .* in AFFINE\.$/,
    );
    await page.getByRole("row", { name: "qint4, blocks of 32" }).getByRole("cell").last().click();
    await settled("qint4, AFFINE");
    for (const [mode, T] of Object.entries({ BINARY: "qint8", MX: "float4_e2m1fn", SCALED: "qint8" })) {
      await page.selectOption("#mode", mode);
      await settled(`${T}, ${mode}`);
    }
  },

  async "no old figure shows during a run, and a double click downloads once"() {
    let release;
    const held = new Promise((resolve) => (release = resolve));
    await page.route("**/v1/evaluate*", async (route) => (await held, route.abort()), { times: 1 });
    await give("dropped.npy");
    await page.locator("#summary", { hasText: "Quantizing dropped.npy" }).waitFor();
    for (const part of ["#figures", "#command", "#actions"]) assert.ok(await page.locator(part).isHidden());
    assert.ok(await page.locator("#progress").isVisible());
    release();
    await refused("did not answer");
    await type({});
    await settled("dropped.npy");
    const names = [];
    page.on("download", (file) => names.push(file.suggestedFilename()));
    await button("Download safetensors").dblclick();
    await download("Download JSON");
    assert.deepEqual(names, ["codes.safetensors", "codes.json"]);
  },

  async "on a phone, the result comes into sight"() {
    await page.setViewportSize(PHONE);
    await page.selectOption("#sample", "activations");
    await settled("activations");
    for (const part of ["#summary", "#figures"]) {
      const { y } = await page.locator(part).boundingBox();
      assert.ok(y >= 0 && y < PHONE.height / 2, part);
    }
    await page.setViewportSize(DESKTOP);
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
      ["arrays.npz", "PK\x03\x04", "is an archive"], ["book.xlsx", "PK\x03\x04", "spreadsheet"],
      ["table.csv", "a,b\n1,2", "headings"], ["config.json", { model_type: "llama" }, "configuration"],
      ["failed.json", { error: { message: "No credit" } }, "service's error, and has no vector: \"No credit\""],
      ["cut.json", '{"object": "list", "data": [{"embedding": [0.5, 0.', "cut off"],
      ["two.json", { a: [1, 2], b: [3, 4] }, "has numbers at a, b"], ["codes.json", { embeddings: { int8: [[1]] } }, "only codes"],
      ["query.json", { embeddings: null, distances: [[0.1, 0.4]] }, "has numbers at distances"],
      ["int8.json", { data: [{ embedding: [12, -100, 33, 0, 5, 7, -1, 9] }] }, "look like codes"],
      ["lfs.safetensors", "version https://git-lfs.github.com/spec/v1", "git lfs pull"],
    ];
    for (const [name, contents, mention] of files) {
      await give(name, contents);
      await refused(mention);
    }
    await give(["dropped.npy", "table.csv"]);
    await refused("2 files of data");
    await give("nothing.safetensors");
    await refused("no layer");
    await give("nan.safetensors");
    await refused("layers.0.o_proj.weight");
    writeFileSync("changing.npy", npy);
    await give("changing.npy");
    await settled("changing.npy");
    writeFileSync("changing.npy", npy.subarray(0, 200));
    await type({});
    await refused("changed on disk");
  },

  async "the rows are found in each service's reply"() {
    const lines = (each) => rows.map((row, id) => JSON.stringify(each(row, id))).join("\n");
    const padding = " ".repeat(2 << 20);
    const data = rows.map((row) => ({ embedding: base64(row) }));
    const batchLine = (id) => ({ custom_id: id, padding, response: { body: { data: data.slice(20) } }, error: null });
    const replies = {
      "data.embedding": { object: "list", data, padding: padding.repeat(36) },
      values: lines((values, id) => ({ id, metadata: { pages: [1, 2] }, values })),
      "embeddings.float_": { embeddings: { int8: rows.map(() => [1, 2]), float_: rows } },
      "embeddings.base64": { embeddings: { base64: rows.map(base64) } },
      "response.body.data.embedding": ["a", "b"].map((id) => JSON.stringify(batchLine(id))).join("\n"),
    };
    for (const [path, reply] of Object.entries(replies)) {
      await give(`${path}.json`, reply);
      await settled(`at ${path} → 40 × 4`);
    }
    await give("one.json", { embedding: rows[0] });
    await settled("1 × 4");
    assert.match(await shown("#choices-note"), /needs over 20 vectors/);
    await give("eleven.json", { embedding: rows.slice(0, 11) });
    await settled("11 × 4");
    assert.equal(await term("Recall at 10"), "–");
    assert.match(await shown("#verdict"), /too small to tell/);
  },

  async "embeddings end in a profile, and a command that uses it"() {
    await page.selectOption("#sample", "embeddings");
    await settled("1000 × 64");
    await photograph("embeddings");
    await give("rows.jsonl", rows.map((vector, id) => JSON.stringify({ id, vector })).join("\n"));
    await settled("rows.jsonl");
    await button("4 bits, centred").click();
    await settled("4 bits, centred");
    assert.equal(await term("Bytes a vector"), "2 of 16");
    assert.equal(await term("After rescoring"), "–");
    const profile = await download("Download profile");
    const name = downloadedName.replace(".json", "");
    await install(name, profile);
    const loss = await api(`evaluate?profile=${name}&metric=l2`, JSON.stringify(rows));
    assert.equal(await term("Recall at 10"), loss.recall_at_10.toFixed(3));
    await runCommand();
    assert.deepEqual(saved("codes.json").ids, [...rows.keys()]);
    const alone = await api(`quantize?profile=${name}`, JSON.stringify(rows[7]));
    assert.deepEqual(saved("codes.json").output[7], alone.output);
    assert.deepEqual(JSON.parse(await download("Download codes")).output, saved("codes.json").output);
    await button("1 bit, centred").click();
    await settled("1 bit, centred");
    await assert.rejects(runCommand(), "the command must not meet the older profile");
  },

  async "a model's folder ends in a whole command"() {
    await drop("model");
    await settled("2 files → a model in W8A8");
    await button("W4A16, groups of 64").click();
    await settled("a model in W4A16");
    assert.equal(await page.locator("#choices tbody tr").count(), 8);
    await runCommand("model");
    const report = saved("model-W4A16/quantd_report.json");
    assert.equal(await term("Signal to noise"), `${report.sqnr_db.toFixed(1)} dB`);
    assert.equal(await page.locator("#converted tbody tr").count(), report.tensors.filter((t) => t.converted).length);
    assert.ok(saved("model-W4A16/config.json").quantization_config);
    await page.click("#converted-count");
    await photograph("model");
  },

  async "a model that the server cannot try still ends in a whole command"() {
    await drop("split");
    await settled("a model in W8A8");
    await button("NVFP4A16").click();
    await settled("a model in NVFP4A16");
    assert.match(await shown("#choices-note"), /several shards at once/);
    await runCommand("split");
    assert.ok(saved("split-NVFP4A16/config.json").quantization_config);

    const info = await (await fetch(`${url}/v1/info`)).json();
    info.limits.max_body = statSync("tiny-bf16.gguf").size - 999;
    await page.route("**/v1/info", (route) => route.fulfill({ json: info }), { times: 1 });
    await page.reload();
    await settled("weights");
    await give("tiny-bf16.gguf");
    await button("Q8_0").click();
    await settled("a model in Q8_0");
    assert.match(await shown("#choices-note"), /over this server's limit/);
    assert.equal(await button("Download model").count(), 0);
    await runCommand();
    assert.equal(
      parseFloat(await term("Tensors after")),
      Number((saved("tiny-Q8_0.gguf.quantd_report.json").bytes_out / 1e3).toPrecision(4)),
    );
    assert.equal(saved("tiny-Q8_0.gguf.quantd_report.json").scheme, "Q8_0");
    await photograph("large-model");
  },

  async "a shard is called one, and its tensor goes alone"() {
    await give(`model/${readdirSync("model").find((name) => name.includes("00001"))}`);
    await settled("1 of a model's 2 shards");
    await page.evaluate(() => {
      const { send } = XMLHttpRequest.prototype;
      // Until the change, the page may still be comparing schemes on the whole shard.
      addEventListener("change", () => (window.largestBody = undefined), { capture: true });
      XMLHttpRequest.prototype.send = function (body) {
        window.largestBody = Math.max(window.largestBody ?? 0, body.size);
        send.call(this, body);
      };
    });
    await page.selectOption("#tensor", "<b>w</b>");
    await settled("shape [3]");
    assert.ok((await page.evaluate(() => window.largestBody)) < 200);
    assert.equal(await page.locator("b").count(), 0);
    await runCommand("model");
    assert.deepEqual(await download("Download safetensors"), readFileSync("model/codes.safetensors"));
  },

  async "a GGUF file comes back as the command writes it"() {
    await give("tiny-bf16.gguf");
    await settled("a model in Q4_K_M");
    await runCommand();
    assert.deepEqual(await download("Download model"), readFileSync("tiny-Q4_K_M.gguf"));
  },

  async "a profile that is replaced shows its own figures"() {
    await give("dropped.npy");
    for (const [T, bits] of [
      ["qint8", 8],
      ["qint4", 4],
    ]) {
      await install("steps", JSON.stringify({ T, mode: "AFFINE", min_range: -9, max_range: 9 }));
      await page.selectOption("#profile", "steps");
      await type({});
      await settled(T);
      assert.equal(Math.round(await term("Bits a value")), bits);
    }
  },

  async "the form keeps what was typed, and old figures go when the data does"() {
    await type({ ensure_minimum_range: "5" });
    await settled("weights");
    await button("MXFP4").click();
    await settled("MX");
    assert.equal(await page.inputValue("#ensure_minimum_range"), "5");
    await page.fill("#pasted", '{"input": [1, 2], "T": "qint7"}');
    assert.ok(await page.locator("#results").isHidden());
    for (let press = 0; press < 2; press++) {
      await type({});
      await refused("qint7");
    }
    await page.fill("#pasted", "");
    await page.context().grantPermissions(["clipboard-read", "clipboard-write"]);
    await page.evaluate(() => navigator.clipboard.writeText("1, 2, 3"));
    await page.press("#pasted", "Control+V");
    await page.locator("#summary", { hasText: "shape [3]" }).waitFor();
  },

  async "advice can be followed on the page"() {
    await give("shuffled.json", { data: rows.map((embedding, i) => ({ index: 39 - i, embedding })) });
    await refused("“Path to each row's id” data.index");
    await type({ id_path: "data.index" });
    await settled("40 × 4");
    await page.selectOption("#question", "tensor");
    await settled("shape [40, 4]");
    assert.equal(JSON.parse(await download("Download JSON")).ids[0], 39);
    await type({ pasted: "1, 2, 3, 4", axis: "0" });
    await refused("“Shape” -1,WIDTH");
    await type({ shape: "-1,2" });
    await settled("shape [2, 2]");
    await type({ pasted: "1, nan", axis: "" });
    await refused("remove it, or tick");
    await give("cut.gguf", "GGUF\x03\0\0\0");
    await refused("cut off in its header");
    assert.doesNotMatch(await shown("#error"), /curl/);
    await give("experts/model-00001-of-00002.safetensors");
    await refused("“Model type”");
    assert.doesNotMatch(await shown("#error"), /=|curl/);
  },

  async "a folder that the command refuses gets no figures"() {
    const [first, second] = readdirSync("model").filter((name) => /^model-0.*safetensors$/.test(name));
    const damages = {
      "has both": () => cpSync(`bad/${first}`, "bad/model.safetensors"),
      [`${second} is missing`]: () => rmSync(`bad/${second}`),
      [`${second} is cut off`]: () => writeFileSync(`bad/${second}`, readFileSync(`bad/${second}`).subarray(0, 9000)),
      "an adapter": () => cpSync(`bad/${first}`, "bad/adapter_model.safetensors"),
      "config.json is not": () => writeFileSync("bad/config.json", "{"),
      "lack the model's config.json": () => rmSync("bad/config.json"),
      "no model.safetensors.index.json": () => rmSync("bad/model.safetensors.index.json"),
    };
    for (const [mention, damage] of Object.entries(damages)) {
      rmSync("bad", { recursive: true, force: true });
      cpSync("model", "bad", { recursive: true });
      damage();
      assert.throws(
        () => execSync("quantd convert bad --dry-run --scheme W8A8", { stdio: "pipe" }),
        undefined,
        mention,
      );
      await page.selectOption("#sample", "activations");
      await page.setInputFiles("#folder", "bad");
      await refused(mention);
    }
    mkdirSync("snapshot");
    await page.selectOption("#sample", "activations");
    await drop("snapshot");
    await refused("It hides links");
  },

  async "shards are found by the index, and a lone file is the one that is converted"() {
    cpSync("model", "renamed", { recursive: true });
    const rename = (text) => text.replaceAll("model-0", "model.safetensors-0");
    for (const name of readdirSync("renamed")) renameSync(`renamed/${name}`, `renamed/${rename(name)}`);
    const index = "renamed/model.safetensors.index.json";
    writeFileSync(index, rename(readFileSync(index, "utf8")));
    await give(readdirSync("renamed").map((name) => `renamed/${name}`));
    await settled("2 files → a model");
    cpSync("model/model-00002-of-00002.safetensors", "finetuned.safetensors");
    await give("finetuned.safetensors");
    await settled("finetuned.safetensors → a model in W8A8");
    await runCommand();
    assert.match(readFileSync("finetuned-W8A8.safetensors", "latin1"), /layers.11.self_attn.o_proj.weight_scale/);
  },

  async "a mixture of experts gets a scheme that works, and figures before all are done"() {
    let [release, calls] = [null, 0];
    const held = new Promise((resolve) => (release = resolve));
    const isWhole = (address) => address.pathname.endsWith("checkpoint") && !address.searchParams.has("sizes_only");
    await page.route(isWhole, async (route) => (++calls > 2 && (await held), route.continue()));
    await drop("experts");
    await settled("a model in W8A8");
    assert.match(await term("Signal to noise"), /dB/);
    assert.ok(await page.locator("#progress").isVisible());
    release();
    await page.locator("#progress").waitFor({ state: "hidden" });
    await page.unroute(isWhole);
    assert.match(await page.getByRole("row", { name: "W4A16_ASYM" }).textContent(), /vllm only.*dB|refused/);
    assert.match(await shown("#container-note"), /no GGUF/);
    await runCommand("experts");
    await photograph("experts");
  },

  async "a folder for llama.cpp gets the commands for a scheme or a size"() {
    await drop("qwen");
    await ended();
    await page.selectOption("#container", "GGUF");
    await page.selectOption("#scheme", "Q5_K_M");
    await settled("a model in Q5_K_M");
    await runCommand("qwen");
    assert.ok(existsSync("qwen-Q5_K_M.gguf"));
    await type({ size: "1,5G" });
    await refused("with a point");
    await type({ size: "1k" });
    await refused("too small");
    await type({ size: "30 kB" });
    await settled("a model in 30K");
    for (const name of ["sample", "unseen"]) writeFileSync(`qwen/${name}.txt`, `Some ${name} words. `.repeat(300));
    await runCommand("qwen");
    assert.ok(statSync("qwen-30K.gguf").size <= 30 << 10);
    await photograph("size");
  },

  async "the keyboard keeps its place, and the bar hides no field"() {
    await button("MXFP4").press("Enter");
    await settled("MX");
    assert.match(await focused(), /^MXFP4/);
    await button("Copy command").press("Enter");
    await button("Copy command").waitFor();
    assert.equal(await focused(), "Copy command");
    await page.setViewportSize(PHONE);
    await page.focus(".primary");
    while ((await focused()) !== "sample") {
      await page.keyboard.press("Shift+Tab");
      const [field, bar] = await page.evaluate(() =>
        [document.activeElement, document.querySelector("#activity")].map((part) => part.getBoundingClientRect()),
      );
      assert.ok(field.top >= bar.bottom, await focused());
    }
    await page.setViewportSize(DESKTOP);
  },

  async "no token and a wrong one are told apart"() {
    await page.goto(guardedUrl);
    await refused("asks for a token");
    assert.equal(await focused(), "token");
    await type({ token: "open-barley" });
    await refused("does not know this token");
    await type({ token: "open-sesame" });
    await settled("shape [32, 256]");
    assert.ok(!(await shown("#command")).includes("open-sesame"));
    assert.match(await shown("#command-note"), /export QUANTD_TOKEN/);
    await runCommand();
  },
};

for (const [name, scene] of Object.entries(SCENES)) {
  if (!name.match(only)) continue;
  await page.goto(url);
  await settled("weights")
    .then(scene)
    .catch((error) => faults.push(`${name}: ${error.stack}`));
}
await browser.close();
for (const fault of faults) console.log(fault.slice(0, 1000));
process.exitCode = faults.length ? 1 : 0;
