// Tries the page in headless Chromium: `node browser.js PAGE.html`. tests/report.rs writes the page and runs this.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import process from "node:process";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import puppeteer from "puppeteer-core";

/** @typedef {import("puppeteer-core").Page} Page */

const file = process.argv[2];
const address = pathToFileURL(file).href;
const SHOWN_SPACE = "#nest-1 figure[data-step]:not([hidden])";

// Chromium's own sandbox cannot start in a container.
const browser = await puppeteer.launch({ executablePath: "/usr/bin/chromium", args: ["--no-sandbox"], pipe: true });

/**
 * A test in a fresh tab. It also fails on any message in the console, and on any request but the page's own.
 * @param {string} name
 * @param {(page: Page) => Promise<void>} check
 */
function inPage(name, check, hasScripts = true) {
  return test(name, async () => {
    const page = await browser.newPage();
    /** @type {unknown[]} */
    const noise = [];
    page.on("console", (message) => noise.push(message.text()));
    page.on("pageerror", (error) => noise.push(error));
    page.on("request", (it) => it.url().startsWith(address) || it.url().startsWith("data:") || noise.push(it.url()));
    await page.setJavaScriptEnabled(hasScripts);
    await page.setViewport({ width: 1280, height: 900 });
    await page.goto(address);
    await check(page);
    await page.close();
    assert.deepEqual(noise, []);
  });
}

/**
 * The text of the elements that can be seen.
 * @param {Page} page
 * @param {string} selector
 */
function visible(page, selector) {
  return page.$$eval(selector, (all) => all.filter((it) => it.checkVisibility()).map((it) => it.textContent.trim()));
}

await inPage(
  "without scripts every view is there, and no dead control",
  async (page) => {
    assert.equal((await visible(page, "#nest-1 figure[data-step] svg")).length, 3);
    assert.deepEqual(await visible(page, "#nest-1 .stepper div > h3"), ["Generated loops", "Generated C"]);
    assert.deepEqual(await visible(page, "button, input"), []);
  },
  false,
);

await inPage("no code is clipped, on a wide screen or a narrow one", async (page) => {
  for (const width of [1280, 340]) {
    await page.setViewport({ width, height: 900 });
    const clipped = await page.$$eval("pre, .listing", (all) =>
      all.filter((code) => code.scrollWidth > code.clientWidth || code.scrollHeight > code.clientHeight).map((code) => code.textContent),
    );
    assert.deepEqual(clipped, []);
  }
});

await inPage("markup stays text", async (page) => {
  assert.equal((await page.$$("img, script")).length, 1);
  assert.match(await page.title(), /<img src=x>&amp;\.c/);
  const lines = await visible(page, ".listing code.c");
  assert.ok(lines.includes('/* </script></pre><img src=x onerror="alert(1)"> {{ 7 * 7 }} */'));
});

await inPage("the keyboard steps through the views and moves the wavefront", async (page) => {
  const caption = async () => (await visible(page, `${SHOWN_SPACE} figcaption`)).join();
  const front = () => page.$eval(`${SHOWN_SPACE} path[color="#dd7418"]`, (it) => it.getAttribute("d") ?? "");
  assert.match(await caption(), /^As written/);
  await page.focus("#nest-1 .stepper:has(figure) .tabs button");
  await page.keyboard.press("ArrowRight");
  assert.match(await caption(), /^After skew\(j, i, 1\)/);
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  assert.match(await caption(), /^After interchange.*i on threads/);
  await page.keyboard.press("Tab");
  for (const [key, points] of /** @type {const} */ ([["Home", 1], ["ArrowRight", 2], ["ArrowRight", 3]])) {
    await page.keyboard.press(key);
    assert.equal((await front()).split("M").length - 1, points);
  }
});

await inPage("the generated C is a click away", async (page) => {
  await page.click("#nest-1 .stepper .tabs button:last-child");
  assert.match((await visible(page, "#nest-1 .stepper pre")).join(), /^\/\*[^]*lw_nest1/);
});

await inPage("the filter hides nests, until a link leads to one", async (page) => {
  await page.type("#filter", "REDUCTION total");
  assert.deepEqual(await visible(page, "tbody td > a"), ["total"]);
  assert.equal((await visible(page, ".nest")).length, 1);
  await page.click('.listing a[href="#nest-1"]');
  await page.waitForSelector("#nest-1", { visible: true });
});

await inPage("the theme follows the system, and its button", async (page) => {
  const ground = () => page.$eval("body", (it) => getComputedStyle(it).backgroundColor);
  const light = await ground();
  await page.emulateMediaFeatures([{ name: "prefers-color-scheme", value: "dark" }]);
  await page.reload();
  assert.notEqual(await ground(), light);
  await page.click("#theme");
  assert.equal(await ground(), light);
});

await inPage("a narrow screen does not scroll sideways", async (page) => {
  await page.setViewport({ width: 340, height: 700 });
  assert.ok((await page.evaluate(() => document.documentElement.scrollWidth)) <= 340);
});

await inPage("each kind of picture is saved as an SVG file that stands alone", async (page) => {
  const [session, downloadPath] = [await browser.target().createCDPSession(), dirname(file)];
  await session.send("Browser.setDownloadBehavior", { behavior: "allow", downloadPath, eventsEnabled: true });
  for (const name of ["roofline", "space-1-1", "statements-1", "convoys"]) {
    const saved = new Promise((done) => {
      session.on("Browser.downloadProgress", (it) => it.state === "inProgress" || done(it.state));
    });
    await page.click(`figure[data-name="${name}"] .tools button`);
    assert.equal(await saved, "completed");
    const width = await page.evaluate(
      async (text) => {
        const image = Object.assign(new Image(), { src: `data:image/svg+xml,${encodeURIComponent(text)}` });
        return image.decode().then(() => image.naturalWidth);
      },
      await readFile(join(downloadPath, `${name}.svg`), "utf8"),
    );
    assert.ok(width > 400);
  }
});

await browser.close();
