import { useGet, usePages } from "../../api/queries";
import type { Schemas } from "../../api/types";
import { t } from "../../i18n";
import { Patch } from "../../ui/Diff";
import { Card, Time } from "../../ui/layout";
import { Failure, Loaded, More, State } from "../../ui/states";
import { useWorkspace } from "../context";
import { gist } from "../events/summary";
import { Arguments } from "../Waiting";

type Decided = Schemas["ApprovalDecided"];

/** From the log, since that is in the order of the decisions and can be read from its end. */
export function Decisions() {
  const { id } = useWorkspace();
  const list = usePages("/workspaces/{workspace}/events/latest", {
    workspace: id,
    type: "approval.decided",
    limit: 10,
  });
  return (
    <Card title={t("Recent decisions")}>
      <Loaded query={list} empty={<p className="muted">{t("Nothing has been decided yet.")}</p>}>
        {(events) => (
          <div className="decisions">
            {(events as Decided[]).map((each) => (
              <Decision key={each.seq} of={each} />
            ))}
          </div>
        )}
      </Loaded>
      <More of={list} />
    </Card>
  );
}

function Decision({ of: { approval_id, status, reason, time } }: { of: Decided }) {
  const { data: approval, error } = useGet("/approvals/{approval_id}", { approval_id }, { fixed: true });
  return (
    <details>
      <summary>
        <State value={status} />
        <strong className="clip">{approval?.tool}</strong>
        <code className="grow clip">{approval && gist(approval.arguments)}</code>
        <small>
          <Time value={time} />
        </small>
      </summary>
      <div className="stack">
        <Failure error={error} />
        {reason && <p>{t("Reason: {reason}", { reason })}</p>}
        {approval && <Arguments of={approval.arguments} />}
        {approval?.diff && <Patch text={approval.diff} />}
        <small>{approval?.cause}</small>
      </div>
    </details>
  );
}
