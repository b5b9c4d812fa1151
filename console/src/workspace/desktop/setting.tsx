/** The setting `desktop`, a change of which restarts the sandbox. */

import { Power } from "lucide-react";
import { runs } from "../../api/queries";
import { t } from "../../i18n";
import { Button } from "../../ui/actions";
import { confirm } from "../../ui/dialogs";
import { changeSettings, useIsAdmin, useWorkspace } from "../context";

export async function turn(workspace: string, desktop: boolean) {
  const title = desktop ? t("Turn the desktop on?") : t("Turn the desktop off?");
  const loss = t("The sandbox restarts: its processes end, and /tmp is emptied.");
  if ((await runs(workspace)) && !(await confirm(title, t("Restart"), loss))) return;
  await changeSettings(workspace, { desktop });
}

export function TurnOff() {
  const { id } = useWorkspace();
  if (!useIsAdmin()) return null;
  return (
    <Button icon={Power} act={() => turn(id, false)}>
      {t("Turn off")}
    </Button>
  );
}
