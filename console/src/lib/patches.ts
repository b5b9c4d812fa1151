import { structuredPatch } from "diff";

/** A unified diff. It is empty if there is no difference, or if finding it would stall the page. */
export function patchBetween(before: string, after: string): string {
  const ended = (text: string) => (text && !text.endsWith("\n") ? `${text}\n` : text);
  const patch = structuredPatch("", "", ended(before), ended(after), "", "", { context: 3, timeout: 500 });
  const lines = patch?.hunks.flatMap((hunk) => [`@@ -${hunk.oldStart} +${hunk.newStart} @@`, ...hunk.lines]);
  return lines?.join("\n") ?? "";
}
