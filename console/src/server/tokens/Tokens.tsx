import { KeyRound, Plus } from "lucide-react";
import { useState } from "react";
import { call } from "../../api/http";
import { useAll, usePages } from "../../api/queries";
import type { Schemas } from "../../api/types";
import { t, word } from "../../i18n";
import { Actions, Button } from "../../ui/actions";
import { confirm } from "../../ui/dialogs";
import { Page, Table, Time } from "../../ui/layout";
import { Tags } from "../../ui/lists";
import { Empty, Loaded, More, State } from "../../ui/states";
import { ShownOnce } from "../fields";
import { NewToken } from "./NewToken";

export function Tokens() {
  const list = usePages("/tokens", {});
  const workspaces = useAll("/workspaces", { limit: 1000 });
  const names = new Map(workspaces.data?.map(({ id, name }) => [id, name]));
  const [creating, setCreating] = useState(false);
  const [issued, setIssued] = useState<string>();
  return (
    <Page
      title={t("Tokens")}
      about={t("The admin's token can do everything. Give everyone else, and every agent, a scoped one.")}
      actions={
        <Button kind="primary" icon={Plus} onClick={() => setCreating(true)}>
          {t("New token")}
        </Button>
      }
    >
      <Loaded
        query={list}
        empty={
          <Empty icon={KeyRound} title={t("No scoped tokens yet")}>
            <p>{t("One reaches only the workspaces that you choose, with the permissions that you give.")}</p>
          </Empty>
        }
      >
        {(tokens) => (
          <Table head={[t("Name"), t("Scope"), t("Permissions"), t("Created"), t("Expires"), ""]}>
            {tokens.map((each) => (
              <Row key={each.id} of={each} names={names} />
            ))}
          </Table>
        )}
      </Loaded>
      <More of={list} />
      {creating && <NewToken onIssued={setIssued} onClose={() => setCreating(false)} />}
      {issued && !creating && (
        <ShownOnce
          title={t("The new token")}
          about={t("Send it as the bearer, put it in ROOST_TOKEN, or sign in to this console with it.")}
          text={issued}
          onClose={() => setIssued(undefined)}
        />
      )}
    </Page>
  );
}

function Row({ of, names }: { of: Schemas["Token"]; names: Map<string, string> }) {
  async function revoke() {
    const loss = t(
      "It stops working at once, and what is open with it ends. Runs and background processes go on.",
    );
    if (await confirm(t("Revoke {name}?", { name: of.name || of.id }), t("Revoke"), loss))
      await call("delete", "/tokens/{token_id}", { token_id: of.id });
  }
  const expired = of.expires_at && Date.parse(of.expires_at) < Date.now();
  return (
    <tr>
      <td>
        <strong>{of.name}</strong>
        <small className="mono">{of.id}</small>
      </td>
      <td>
        <Tags of={of.label ? [of.label] : (of.workspaces ?? []).map((id) => names.get(id) ?? id)} />
      </td>
      <td>{of.permissions.map(word).join(", ")}</td>
      <td className="muted">
        <Time value={of.created_at} />
      </td>
      <td className="muted nowrap">
        {expired ? <State value="expired" /> : of.expires_at ? <Time value={of.expires_at} /> : t("Never")}
      </td>
      <td>
        <Actions>
          <Button kind="quiet" act={revoke}>
            {t("Revoke")}
          </Button>
        </Actions>
      </td>
    </tr>
  );
}
