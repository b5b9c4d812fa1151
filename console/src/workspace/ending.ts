import type { Schemas } from "../api/types";
import { t } from "../i18n";

export type Ending = Pick<Schemas["Process"], "exit_code" | "signal" | "cause">;

/** How a process ended, in a few words. */
export function ended({ exit_code, signal }: Ending): string {
  return signal ? t("Ended by {signal}", { signal }) : t("Exit code {code}", { code: `${exit_code}` });
}
