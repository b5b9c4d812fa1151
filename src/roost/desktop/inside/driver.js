// Works the desktop's browser through Playwright. It runs in the sandbox: a request a line on stdin, an answer a line on stdout.
//
// A person uses the same browser, so nothing here assumes what it last saw, and no dialog is answered unasked.
"use strict";

const { createInterface } = require("node:readline");
const { setTimeout: sleep } = require("node:timers/promises");
const { chromium } = require(`${process.env.PLAYWRIGHT}/package`);

const ENDPOINT = `http://127.0.0.1:${process.argv[1]}`;
const MAX_TEXT = 2_000_000;
const START_MS = 20_000;
const ELEMENT_MS = 5000;
const SETTLE_MS = 150;
const NOTCH = 120;

const tabs = new Map(); // by Chromium's id: {id, number, page, dialog}
const arriving = new Set();
const notes = [];
let context;
let dialogOpened = () => {};

async function attach() {
  const deadline = Date.now() + START_MS;
  while (!(await listed().catch(() => [])).length && Date.now() < deadline) await sleep(50);
  const browser = await chromium.connectOverCDP(ENDPOINT, { noDefaults: true, isLocal: true, timeout: START_MS });
  browser.on("disconnected", () => process.exit(0));
  [context] = browser.contexts();
  context.setDefaultTimeout(ELEMENT_MS);
  context.on("page", adopt).pages().forEach(adopt);
  await reportDownloads(await browser.newBrowserCDPSession());
}

let tabsSeen = 0;

function adopt(page) {
  const tab = { number: ++tabsSeen, page };
  page.on("dialog", (dialog) => {
    tab.dialog = dialog;
    dialogOpened();
  });
  page.on("dialogclosed", () => delete tab.dialog);
  page.on("close", () => tabs.delete(tab.id));
  const identified = (async () => {
    const session = await context.newCDPSession(page);
    tab.id = (await session.send("Target.getTargetInfo")).targetInfo.targetId;
    tabs.set(tab.id, tab);
  })().catch(() => {}).finally(() => arriving.delete(identified));
  arriving.add(identified);
}

const downloading = new Map();

async function reportDownloads(session) {
  session.on("Browser.downloadWillBegin", (event) => downloading.set(event.guid, event.suggestedFilename));
  session.on("Browser.downloadProgress", ({ guid, state, filePath }) => {
    if (state === "inProgress") return;
    const name = downloading.get(guid);
    notes.push(state === "completed" ? `Downloaded ${filePath ?? name}` : `The download of ${name} failed.`);
    downloading.delete(guid);
  });
  await session.send("Browser.setDownloadBehavior", { behavior: "default", eventsEnabled: true });
}

/** Chromium lists first the tab that was last in front. */
async function listed() {
  const targets = await (await fetch(`${ENDPOINT}/json/list`)).json();
  return targets.filter((target) => target.type === "page");
}

async function front() {
  for (let tries = 0; ; tries++) {
    await Promise.all(arriving);
    const targets = await listed();
    // Playwright hears of a new tab only once that has begun to load.
    const known = targets.slice(0, tries < 40 ? 1 : undefined).find((target) => tabs.has(target.id));
    if (known) return tabs.get(known.id);
    if (tries > 40) throw new Error("the browser has no tab");
    await sleep(50);
  }
}

function numbered(number) {
  const tab = [...tabs.values()].find((each) => each.number === number);
  if (!tab) throw new Error(`there is no tab ${number}; \`tabs\` lists them`);
  return tab;
}

async function element(page, ref) {
  const found = page.locator(`aria-ref=${ref}`);
  if (!(await found.count().catch(() => 0))) throw new Error(`${ref} is not on the page any more; take a new snapshot`);
  return found;
}

async function visit(page, url, timeout) {
  try {
    const status = (await page.goto(url, { waitUntil: "domcontentloaded", timeout }))?.status();
    if (status >= 400) notes.push(`Status ${status}.`);
  } catch (error) {
    if (!error.message.includes("Download is starting")) throw error;
  }
}

// One that returns nothing is answered with a snapshot of the tab that is then in front.
const actions = {
  snapshot() {},
  navigate: ({ page }, { url, timeout }) => visit(page, url, timeout),
  async back({ page }, { timeout }) {
    await page.goBack({ waitUntil: "commit", timeout });
  },
  click: async ({ page }, { ref }) => (await element(page, ref)).click(),
  hover: async ({ page }, { ref }) => (await element(page, ref)).hover(),
  async type({ page }, { ref, text, submit }) {
    await (ref ? (await element(page, ref)).fill(text) : page.keyboard.insertText(text));
    if (submit) await page.keyboard.press("Enter");
  },
  async select({ page }, { ref, values }) {
    await (await element(page, ref)).selectOption(values);
  },
  async press({ page }, { ref, chords }) {
    if (ref) await (await element(page, ref)).focus();
    for (const chord of chords) await page.keyboard.press(chord);
  },
  async scroll({ page }, { ref, direction, amount }) {
    if (ref) await (await element(page, ref)).hover();
    else await page.mouse.move(...(await page.evaluate("[innerWidth / 2, innerHeight / 2]")));
    const [x, y] = { up: [0, -1], down: [0, 1], left: [-1, 0], right: [1, 0] }[direction] ?? [0, 0];
    await page.mouse.wheel(x * amount * NOTCH, y * amount * NOTCH);
  },
  async upload({ page }, { ref, paths }) {
    const target = await element(page, ref);
    if (await target.evaluate((node) => node.type === "file")) return target.setInputFiles(paths);
    const [chooser] = await Promise.all([page.waitForEvent("filechooser"), target.click()]);
    await chooser.setFiles(paths);
  },
  tabs: () => ({}),
  async open_tab(_, { url, timeout }) {
    const page = await context.newPage();
    await page.bringToFront();
    if (url) await visit(page, url, timeout);
  },
  switch_tab: (_, { tab }) => numbered(tab).page.bringToFront(),
  async close_tab(inFront, { tab }) {
    const { page } = tab ? numbered(tab) : inFront;
    if (tabs.size === 1) await context.newPage(); // or the browser would go with it
    await page.close();
  },
  async wait({ page }, { text, timeout }) {
    if (text === undefined) await sleep(timeout);
    else await page.getByText(text).filter({ visible: true }).first().waitFor({ timeout });
  },
  async text({ page }, { ref }) {
    return { text: await (ref ? await element(page, ref) : page.locator(":root")).innerText() };
  },
  async evaluate({ page }, { ref, expression }) {
    // Given as text, a function would be returned and not called.
    const found = await page.evaluateHandle(expression);
    const node = ref ? await (await element(page, ref)).elementHandle() : undefined;
    const value = await found.evaluate((it, node) => (typeof it === "function" ? it(node) : it), node);
    return { text: JSON.stringify(value, (_, each) => (typeof each === "bigint" ? `${each}` : each)) ?? "undefined" };
  },
  async screenshot({ page }, { ref, timeout }) {
    const png = await (ref ? await element(page, ref) : page).screenshot({ timeout, caret: "initial" });
    return { png: png.toString("base64") };
  },
  async dialog({ dialog }, { accept, text }) {
    if (!dialog) throw new Error("no dialog is open");
    await (accept ? dialog.accept(text) : dialog.dismiss());
  },
};
const PAST_A_DIALOG = new Set(["dialog", "snapshot", "tabs", "open_tab", "switch_tab", "close_tab"]);

async function look() {
  await sleep(SETTLE_MS);
  const { page, dialog } = await front();
  if (dialog) return {};
  await page.waitForLoadState("load").catch(() => notes.push("The page is still loading."));
  for (let tries = 0; downloading.size && tries < 40; tries++) await sleep(50);
  return { text: await page.ariaSnapshot({ mode: "ai", timeout: 3 * ELEMENT_MS }) };
}

/** A page stands still while it shows a dialog, and so does whatever is asked of it. */
function unlessBlocked(work, ms) {
  let timer;
  const blocked = new Promise((resolve, reject) => {
    dialogOpened = () => resolve({});
    timer = setTimeout(reject, ms, new Error("the page does not answer; `close_tab` ends it"));
  });
  return Promise.race([work, blocked]).finally(() => clearTimeout(timer));
}

async function perform(request) {
  const tab = await front();
  const timeout = request.time_s * 1000;
  if (tab.dialog && !PAST_A_DIALOG.has(request.action)) throw new Error("a dialog is in the way");
  // Or the keyboard would stay with the address bar, and keys from the screen would go there.
  if (request.is_input && !tab.dialog) await Promise.race([tab.page.bringToFront(), sleep(SETTLE_MS)]);
  const result = await unlessBlocked(actions[request.action](tab, { ...request, timeout }), timeout + ELEMENT_MS);
  return result ?? unlessBlocked(look(), 5 * ELEMENT_MS);
}

async function surroundings() {
  const inFront = await front();
  const { dialog } = inFront;
  if (dialog) notes.push(`The page waits on a dialog (${dialog.type()}); answer with \`dialog\`: ${dialog.message()}`);
  for (const name of downloading.values()) notes.push(`Still downloading ${name}`);
  const shown = (await listed()).filter(({ id }) => tabs.has(id)).slice(0, 200).map(({ id, url, title }) => (
    { number: tabs.get(id).number, url: cut(url, 500), title: cut(unescaped(title), 200), in_front: id === inFront.id }
  ));
  return { tabs: shown.sort((a, b) => a.number - b.number), notes: notes.splice(0).slice(-20).map((each) => cut(each, 500)) };
}

const ENTITIES = { lt: "<", gt: ">", quot: '"', "#39": "'", amp: "&" };
const unescaped = (html) => html.replace(/&(lt|gt|quot|#39|amp);/g, (_, name) => ENTITIES[name]);
const cut = (text, length) => text.slice(0, length).toWellFormed();

/** Playwright begins with the name of its method, and ends with a log whose last lines may give the cause. */
function explained(error) {
  const [message, log = ""] = `${error.message}`.replace(/\x1b\[\d+m/g, "").split("Call log:");
  const cause = log.split("\n").findLast((line) => /intercepts pointer|element is not|did not find/.test(line));
  return cut([message.replace(/^\w+\.\w+: (Error: )?/, "").split("\n    at ")[0].trim(), cause?.trim()].join(" ").trim(), 1000);
}

const attached = attach().catch((error) => {
  console.error(explained(error));
  process.exit(1);
});

createInterface(process.stdin).on("line", async (line) => {
  let request;
  try {
    request = JSON.parse(line);
  } catch {
    return; // blank, or cut short by a caller who left
  }
  await attached;
  const result = await perform(request).catch((error) => ({ error: explained(error) }));
  if (result.text?.length > MAX_TEXT) notes.push(`Only the first ${MAX_TEXT} characters can be had.`);
  const text = result.text === undefined ? undefined : cut(result.text, MAX_TEXT);
  const answer = { ...result, text, ...(await surroundings().catch(() => ({}))), id: request.id };
  process.stdout.write(`${JSON.stringify(answer)}\n`);
});
