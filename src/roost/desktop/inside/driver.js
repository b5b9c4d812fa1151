// Works the desktop's browser through Playwright. It runs in the sandbox: a request a line on stdin, an answer a line on stdout.
//
// Requests overlap. A person uses the same browser, so nothing here assumes what it last saw, and no dialog is answered unasked.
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

// By Chromium's id: {id, number, page, dialog, crashed}. Playwright has no page for one that has not yet answered it.
const tabs = new Map();
const notes = [];
const onDialog = new Set();
let context;

async function attach() {
  await until(() => front().catch(() => false), START_MS);
  const browser = await chromium.connectOverCDP(ENDPOINT, {
    noDefaults: true,
    isLocal: true,
    timeout: START_MS,
    maxPageAttachTime: 1000, // or one tab that stands still would keep it from them all
  });
  browser.on("disconnected", () => process.exit(0));
  [context] = browser.contexts();
  context.setDefaultTimeout(ELEMENT_MS);
  context.on("page", adopt).pages().forEach(adopt);
  await reportDownloads(await browser.newBrowserCDPSession());
}

let tabsSeen = 0;

function tabOf(id) {
  if (!tabs.has(id)) tabs.set(id, { id, number: ++tabsSeen });
  return tabs.get(id);
}

async function adopt(page) {
  const identified = context.newCDPSession(page)
    .then((session) => session.send("Target.getTargetInfo"))
    .then(({ targetInfo }) => tabOf(targetInfo.targetId), () => ({}));
  const record = async (facts) => Object.assign(await identified, facts);
  page.on("dialog", async (dialog) => {
    if ((await record({ dialog })) === (await front().catch(() => {}))) onDialog.forEach((call) => call());
  });
  page.on("dialogclosed", () => record({ dialog: undefined }));
  page.on("crash", () => record({ crashed: true, page: undefined, dialog: undefined }));
  page.on("close", async () => tabs.delete((await identified).id));
  await record({ page });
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
  return targets
    .filter(({ type, url }) => type === "page" && !url.startsWith("devtools:"))
    .map(({ id, url, title }) => Object.assign(tabOf(id), { url, title }));
}

async function front() {
  const [tab] = await listed();
  if (!tab) throw new Error("the browser has no tab");
  return tab;
}

async function numbered(number) {
  const tab = (await listed()).find((each) => each.number === number);
  if (!tab) throw new Error(`there is no tab ${number}; \`tabs\` lists them`);
  return tab;
}

async function until(condition, ms) {
  for (const deadline = Date.now() + ms; !(await condition()) && Date.now() < deadline; ) await sleep(50);
}

const reached = (tab, ms = ELEMENT_MS) => until(() => tab.page || tab.crashed, ms);
const lost = (tab) => new Error(`the tab ${tab.crashed ? "has crashed" : "does not answer"}; \`navigate\` replaces it`);

async function close(tab) {
  if ((await listed()).length === 1) await context.newPage(); // or the browser would go with it
  await fetch(`${ENDPOINT}/json/close/${tab.id}`);
  await until(async () => !(await listed()).includes(tab), ELEMENT_MS);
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
  snapshot: () => look(),
  async navigate(tab, { url, timeout }) {
    const page = tab.page ?? (await context.newPage());
    if (page !== tab.page) await close(tab);
    await visit(page, url, timeout);
  },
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
  async switch_tab(_, { tab }) {
    await fetch(`${ENDPOINT}/json/activate/${(await numbered(tab)).id}`);
  },
  close_tab: async (inFront, { tab }) => close(tab ? await numbered(tab) : inFront),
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
const ABOUT_TABS = ["tabs", "open_tab", "switch_tab", "close_tab"];
const PAST_A_DIALOG = [...ABOUT_TABS, "dialog", "snapshot"];

async function look() {
  await sleep(SETTLE_MS);
  const tab = await front();
  await reached(tab);
  const { page, dialog } = tab;
  if (!page) throw lost(tab);
  if (dialog) return {};
  await page.waitForLoadState("load").catch(() => notes.push("The page is still loading."));
  await until(() => !downloading.size, 2000);
  return { text: await page.ariaSnapshot({ mode: "ai", timeout: 3 * ELEMENT_MS }) };
}

/** A page stands still while it shows a dialog, and so does whatever is asked of it. */
async function unlessBlocked(work, ms) {
  let timer, giveUp;
  const blocked = new Promise((resolve, reject) => {
    onDialog.add((giveUp = () => resolve({})));
    timer = setTimeout(reject, ms, new Error(`Timeout ${ms}ms exceeded.`));
  });
  try {
    return await Promise.race([work, blocked]);
  } finally {
    clearTimeout(timer);
    onDialog.delete(giveUp);
  }
}

async function perform({ action, ...request }) {
  const tab = await front();
  const timeout = request.time_s * 1000;
  if (!ABOUT_TABS.includes(action)) {
    await reached(tab, action === "wait" ? timeout : ELEMENT_MS); // a popup's server may be slow
    if (!tab.page && action !== "navigate") throw lost(tab);
  }
  if (tab.dialog && !PAST_A_DIALOG.includes(action)) throw new Error("a dialog is in the way");
  // Or the keyboard would stay with the address bar, and keys from the screen would go there.
  if (request.is_input && !tab.dialog) await Promise.race([tab.page?.bringToFront().catch(() => {}), sleep(SETTLE_MS)]);
  const result = await unlessBlocked(actions[action](tab, { ...request, timeout }), timeout + ELEMENT_MS);
  // The action is done. If this failed as well, a model would do it again.
  return result ?? unlessBlocked(look(), 5 * ELEMENT_MS).catch((error) => {
    notes.push(`Done, but there is no snapshot: ${explained(error)}`);
    return {};
  });
}

const answers = (page) => Promise.race([page.evaluate("true").catch(() => true), sleep(1000)]);

async function surroundings({ error }) {
  const all = await listed();
  const [{ page, dialog }] = all;
  if (dialog) notes.push(`The page waits on a dialog (${dialog.type()}); answer with \`dialog\`: ${dialog.message()}`);
  else if (error && page && !(await answers(page))) notes.push("The page is busy, or waits for its server. `close_tab` ends it.");
  for (const name of downloading.values()) notes.push(`Still downloading ${name}`);
  const shown = all.slice(0, 200).map(({ number, url, title }, place) => (
    { number, url: cut(url, 500), title: cut(unescaped(title), 200), in_front: place === 0 }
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
  const answer = { ...result, text, ...(await surroundings(result).catch(() => ({}))), id: request.id };
  process.stdout.write(`${JSON.stringify(answer)}\n`);
});
