import type { Schemas } from "../../api/types";
import { type Text, t, word } from "../../i18n";

export type Snapshot = Schemas["Snapshot"];

const REASONS: Record<Snapshot["reason"], Text> = {
  requested: "Snapshot",
  safety: "Safety snapshot",
  start: "At the start",
  tool_call: "Tool call",
  change: "Files changed",
  run_end: "End of a run",
  flush: "Saved in full",
  restore: "After a restore",
  fork: "Fork point",
};

export const titleOf = (snapshot: Snapshot) => snapshot.name ?? t(REASONS[snapshot.reason]);

/** What it did, or failing that who it is. */
export const deedOf = (actor: Schemas["Actor"]) => actor.command || actor.tool || word(actor.via);
