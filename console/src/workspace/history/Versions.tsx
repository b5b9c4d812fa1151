import { Link } from "wouter";
import { useAll } from "../../api/queries";
import { t, word } from "../../i18n";
import { Card, Table, Time } from "../../ui/layout";
import { Loaded } from "../../ui/states";
import { useWorkspace } from "../context";

export function Versions() {
  const list = useAll("/workspaces/{workspace}/versions", { workspace: useWorkspace().id, limit: 1000 });
  return (
    <div className="scroll">
      <div className="page">
        <Card title={t("Versions")} about={t("The moments at which the environment changed, and why.")}>
          <Loaded query={list}>
            {(versions) => (
              <Table head={["#", t("Reason"), t("Details"), t("Created"), t("Files")]}>
                {versions.toReversed().map((each) => (
                  <tr key={each.number}>
                    <td>{each.number}</td>
                    <td>
                      <span className="badge">{word(each.reason)}</span>
                    </td>
                    <td className="wordy">{each.detail}</td>
                    <td className="muted">
                      <Time value={each.created_at} />
                    </td>
                    <td className="nowrap">
                      {each.snapshot_id ? <Link href={`/${each.snapshot_id}`}>{t("Open")}</Link> : "–"}
                    </td>
                  </tr>
                ))}
              </Table>
            )}
          </Loaded>
        </Card>
      </div>
    </div>
  );
}
