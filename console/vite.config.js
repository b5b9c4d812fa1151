import license from "rollup-plugin-license";
import { defineConfig } from "vite";

const BUILT = "../src/roost/api/console/built";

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
  plugins: [license({ thirdParty: { output: `${BUILT}/assets/notices.txt` } })],
  server: { proxy: { "/api": { target: process.env.ROOST_URL ?? "http://127.0.0.1:8787", ws: true } } },
});
