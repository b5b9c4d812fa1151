import type { Schemas } from "../api/types";
import { word } from "../i18n";
import { ProgressBar } from "../ui/states";

export function TaskProgress({ of }: { of: Schemas["Progress"] | null | undefined }) {
  if (!of || of.finished) return null;
  const share = of.total ? ` ${Math.floor((100 * of.done) / of.total)}%` : "…";
  return <ProgressBar label={word(of.task) + share} done={of.done} total={of.total} />;
}
