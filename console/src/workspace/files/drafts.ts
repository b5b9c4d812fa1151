/** Edits that are not saved. They outlast a visit to another file or tab, and a stop of the sandbox. */

import { Store, useStore } from "../../lib/store";
import type { TextFile } from "./content";
import { isBeneath } from "./paths";

/** `base` is the file as it was when the editing began. */
export type Draft = { text: string; base: TextFile };

const drafts = new Store<Record<string, Draft>>({}); // by the sandbox's id and the path

addEventListener("beforeunload", (event) => Object.keys(drafts.value).length && event.preventDefault());

export const useDraft = (sandbox: string, path: string) => useStore(drafts)[sandbox + path];
export const useDraftedPaths = (sandbox: string) =>
  Object.keys(useStore(drafts)).flatMap((key) => (key.startsWith(sandbox) ? key.slice(sandbox.length) : []));
export const draftOf = (sandbox: string, path: string) => drafts.value[sandbox + path];

export function setDraft(sandbox: string, path: string, draft: Draft | undefined) {
  const { [sandbox + path]: _, ...others } = drafts.value;
  drafts.set(draft ? { ...others, [sandbox + path]: draft } : others);
}

/** With the file or the folder that they are of. */
export function moveDrafts(sandbox: string, from: string, to: string | undefined) {
  const moved = Object.entries(drafts.value).flatMap(([key, draft]) => {
    if (!isBeneath(key, sandbox + from)) return [[key, draft]];
    return to ? [[sandbox + to + key.slice((sandbox + from).length), draft]] : [];
  });
  drafts.set(Object.fromEntries(moved));
}
