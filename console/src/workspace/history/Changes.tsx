import { Equal } from "lucide-react";
import { usePages } from "../../api/queries";
import { t } from "../../i18n";
import { Differences } from "../../ui/Diff";
import { Empty, Loaded, More } from "../../ui/states";
import { useWorkspace } from "../context";

export function Changes({ from, to }: { from: string | undefined; to: string }) {
  const { id } = useWorkspace();
  const values = { workspace: id, from, to, limit: 200 };
  const diff = usePages("/workspaces/{workspace}/diff", values, { fixed: to !== "now" });
  return (
    <>
      <Loaded query={diff} empty={<Empty icon={Equal} title={t("No file differs")} />}>
        {(differences) => <Differences of={differences} />}
      </Loaded>
      <More of={diff} />
    </>
  );
}
