import "./approvals.css";
import { ShieldCheck } from "lucide-react";
import { useAll } from "../../api/queries";
import { t } from "../../i18n";
import { Card } from "../../ui/layout";
import { Empty, Loaded } from "../../ui/states";
import { useWorkspace } from "../context";
import { Waiting } from "../Waiting";
import { Decisions } from "./Decisions";
import { Policy } from "./Policy";

export default function Approvals() {
  const { id } = useWorkspace();
  const waiting = useAll("/approvals", { workspace: id, status: "pending" });
  return (
    <div className="page">
      <Card title={t("Waiting calls")}>
        <Loaded query={waiting} empty={<Empty icon={ShieldCheck} title={t("No call waits for you")} />}>
          {(approvals) => approvals.map((each) => <Waiting key={each.id} approval={each} />)}
        </Loaded>
      </Card>
      <Policy />
      <Decisions />
    </div>
  );
}
