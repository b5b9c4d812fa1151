import { readFileSync } from "node:fs";
import license from "rollup-plugin-license";
import { defineConfig } from "vite";

const BUILT = "../src/roost/api/console/built";

/** What noVNC's own notice only points to. */
function novncTerms() {
  const read = (path) => readFileSync(`node_modules/@novnc/novnc/${path}`, "utf8");
  const [desHeader] = read("core/crypto/des.js").split("*/");
  return [read("docs/LICENSE.MPL-2.0"), read("vendor/pako/LICENSE"), desHeader];
}

function notice(bundled) {
  return [bundled.text(), ...(bundled.name === "@novnc/novnc" ? novncTerms() : [])].join("\n\n");
}

const notices = {
  file: `${BUILT}/assets/notices.txt`,
  template: (all) => all.map(notice).join("\n\n---\n\n"),
};

export default defineConfig({
  base: "/console/",
  html: { cspNonce: "ROOST_NONCE" }, // the server puts a new one in its place each time
  esbuild: { jsx: "automatic" },
  build: {
    outDir: BUILT,
    emptyOutDir: true,
    target: "es2022",
    assetsInlineLimit: 0,
    reportCompressedSize: false,
    chunkSizeWarningLimit: 800,
    rollupOptions: { onwarn: (warning, warn) => warning.code === "MODULE_LEVEL_DIRECTIVE" || warn(warning) },
  },
  plugins: [license({ thirdParty: { output: notices } })],
  server: { proxy: { "/api": { target: process.env.ROOST_URL ?? "http://127.0.0.1:8787", ws: true } } },
});
