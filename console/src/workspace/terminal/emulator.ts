/** xterm.js, in the console's colours and under its Content-Security-Policy. */

import "@xterm/xterm/css/xterm.css";
import { FitAddon } from "@xterm/addon-fit";
import { type ITheme, Terminal } from "@xterm/xterm";
import { theme } from "../../app/Preferences";
import { nonce } from "../../ui/nonce";

const COLOURS = {
  background: "var(--surface)",
  foreground: "var(--text)",
  cursor: "var(--accent)",
  cursorAccent: "var(--surface)",
  selectionBackground: "var(--strong-line)",
  red: "var(--bad)",
  brightRed: "var(--bad)",
  green: "var(--good)",
  brightGreen: "var(--good)",
  yellow: "var(--warn)",
  brightYellow: "var(--warn)",
  blue: "var(--blue)",
  brightBlue: "var(--blue)",
  magenta: "var(--violet)",
  brightMagenta: "var(--violet)",
} satisfies ITheme;

/** It fills `host`, until `signal` aborts. */
export function openEmulator(host: HTMLElement, signal: AbortSignal): Terminal {
  const terminal = new Terminal({
    fontFamily: getComputedStyle(host).getPropertyValue("--mono"),
    fontSize: 13,
    lineHeight: 1.2,
    scrollback: 10_000,
    minimumContrastRatio: 4.5,
    theme: colours(host),
  });
  const fit = new FitAddon();
  terminal.loadAddon(fit);
  withNonces(() => terminal.open(host));
  fit.fit();
  terminal.focus();
  // With a selection, Ctrl+C is left to the browser, which copies. The next one interrupts.
  terminal.attachCustomKeyEventHandler((key) => !(key.ctrlKey && key.key === "c" && terminal.hasSelection()));
  host.addEventListener("copy", () => terminal.clearSelection(), { signal });

  const sizes = new ResizeObserver(() => fit.fit());
  sizes.observe(host);
  const recolour = () => {
    terminal.options.theme = colours(host);
  };
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", recolour, { signal });
  const unsubscribe = theme.subscribe(recolour);
  signal.addEventListener("abort", () => {
    unsubscribe();
    sizes.disconnect();
    terminal.dispose();
  });
  return terminal;
}

/** xterm.js knows neither variables nor `light-dark()`, so the browser works them out. */
function colours(probe: HTMLElement): ITheme {
  const resolved = Object.entries(COLOURS).map(([name, colour]) => {
    probe.style.color = colour;
    return [name, getComputedStyle(probe).color];
  });
  return Object.fromEntries(resolved);
}

/** It makes its `<style>` elements as it opens, one of them without regard to `documentOverride`. */
function withNonces(open: () => void) {
  const create = document.createElement.bind(document);
  document.createElement = (tag: string) => Object.assign(create(tag), tag === "style" && { nonce });
  try {
    open();
  } finally {
    Reflect.deleteProperty(document, "createElement");
  }
}
