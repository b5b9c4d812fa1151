import { Check, ShieldQuestion, X } from "lucide-react";
import { useState } from "react";
import { call } from "../api/http";
import type { Schemas } from "../api/types";
import { t } from "../i18n";
import { Button } from "../ui/actions";
import { Patch } from "../ui/Diff";
import { Time } from "../ui/layout";
import { useMay } from "./context";

/** A call that waits for a person. All its arguments are in sight, since all of them are approved. */
export function Waiting({ approval }: { approval: Schemas["Approval"] }) {
  const [reason, setReason] = useState("");
  const mayApprove = useMay("approve");
  const decide = (decision: "approve" | "deny") =>
    call("post", "/approvals/{approval_id}", {
      approval_id: approval.id,
      body: { decision, reason: reason || null },
    });
  return (
    <section className="waiting warn" aria-label={t("Approval of {tool}", { tool: approval.tool })}>
      <div className="row">
        <ShieldQuestion />
        <strong>{t("Allow {tool}?", { tool: approval.tool })}</strong>
        <small className="grow">{approval.cause}</small>
        <small>
          <Time value={approval.created_at} />
        </small>
      </div>
      <Arguments of={approval.arguments} />
      {approval.diff && <Patch text={approval.diff} />}
      {mayApprove ? (
        <div className="row">
          <input
            className="grow"
            aria-label={t("Reason, for the agent")}
            placeholder={t("Reason, for the agent")}
            value={reason}
            onChange={(event) => setReason(event.target.value)}
          />
          <Button icon={X} act={() => decide("deny")}>
            {t("Deny")}
          </Button>
          <Button icon={Check} kind="primary" act={() => decide("approve")}>
            {t("Approve")}
          </Button>
        </div>
      ) : (
        <small>{t("Deciding takes a token with the permission “approve”.")}</small>
      )}
    </section>
  );
}

export function Arguments({ of }: { of: Record<string, unknown> }) {
  return (
    <dl className="facts arguments">
      {Object.entries(of).map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>
            <pre>{spelt(typeof value === "string" ? value : JSON.stringify(value, null, 2))}</pre>
          </dd>
        </div>
      ))}
    </dl>
  );
}

/** Characters that hide or reorder text would let a command look like another. */
function spelt(text: string): string {
  return text.replace(
    /(?![\n\t])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu,
    (each) => `\\u{${each.codePointAt(0)?.toString(16)}}`,
  );
}
