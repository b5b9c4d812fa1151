/** A file's bytes as something to show, and edited text as bytes again, in the form that the file had. */

import { request } from "../../api/http";
import { dataUrl } from "../../lib/blobs";

export type TextFile = {
  kind: "text";
  etag: string;
  text: string;
  encoding: string;
  bom: boolean;
  crlf: boolean;
};
export type Content = TextFile | { kind: "image"; source: string } | { kind: "binary" } | { kind: "large" };

const MAX_TEXT = 5 * 2 ** 20;
const MAX_IMAGE = 20 * 2 ** 20;
const IMAGES = new Map([
  ...["png", "gif", "webp", "avif", "bmp", "jpeg"].map((each) => [each, `image/${each}`] as const),
  ["jpg", "image/jpeg"],
  ["ico", "image/x-icon"],
  ["svg", "image/svg+xml"],
]);

export async function read(sandbox: string, path: string, size: number): Promise<Content> {
  const type = IMAGES.get(path.slice(path.lastIndexOf(".") + 1).toLowerCase());
  if (size > (type ? MAX_IMAGE : MAX_TEXT)) return { kind: "large" };
  const response = await request("get", "/sandboxes/{sandbox}/files", { sandbox, path });
  const bytes = new Uint8Array(await response.arrayBuffer());
  if (type) return { kind: "image", source: await dataUrl(new Blob([bytes], { type })) };
  return decode(bytes, response.headers.get("ETag")?.replace(/^W\/|"/g, "") ?? "");
}

function decode(bytes: Uint8Array, etag: string): Content {
  const marked = { "255,254": "utf-16le", "254,255": "utf-16be" }[bytes.slice(0, 2).join()];
  if (!marked && bytes.includes(0)) return { kind: "binary" };
  for (const encoding of marked ? [marked] : ["utf-8", "gb18030", "windows-1252"]) {
    try {
      const whole = new TextDecoder(encoding, { fatal: true, ignoreBOM: true }).decode(bytes);
      const bom = whole.startsWith("\ufeff");
      // Where the endings are mixed, each CR stays a character of its line.
      const crlf = whole.includes("\r\n") && !/(?<!\r)\n/.test(whole);
      const text = (crlf ? whole.replaceAll("\r\n", "\n") : whole).slice(+bom);
      return { kind: "text", etag, text, encoding, bom, crlf };
    } catch {}
  }
  return { kind: "binary" };
}

export function encode(text: string, { bom, crlf }: TextFile): Blob {
  return new Blob([bom ? "\ufeff" : "", crlf ? text.replaceAll("\n", "\r\n") : text]);
}
