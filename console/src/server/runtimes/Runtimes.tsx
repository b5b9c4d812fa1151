import { Plus } from "lucide-react";
import { useState } from "react";
import { call } from "../../api/http";
import { useAll } from "../../api/queries";
import type { Schemas } from "../../api/types";
import { t } from "../../i18n";
import { bytes, number } from "../../lib/format";
import { isEmpty, pretty } from "../../lib/json";
import { Actions, Button } from "../../ui/actions";
import { Card, Facts, Page, Snippet, Table, Time } from "../../ui/layout";
import { Loaded } from "../../ui/states";
import { NewWorkspace } from "../../workspaces/NewWorkspace";
import { Back, Delete, ListOrOne, NameCell } from "../named";
import { NewRuntime } from "./NewRuntime";

type Runtime = Schemas["Runtime"];

export function Runtimes() {
  const list = useAll("/runtimes", {});
  const [creating, setCreating] = useState(false);
  return (
    <ListOrOne query={list} One={One}>
      <Page
        title={t("Runtimes")}
        about={t("Templates that new workspaces start from.")}
        actions={
          <Button kind="primary" icon={Plus} onClick={() => setCreating(true)}>
            {t("New runtime")}
          </Button>
        }
      >
        <Loaded query={list}>
          {(runtimes) => (
            <Table head={[t("Name"), t("Size"), t("Usable by"), t("Created"), ""]}>
              {runtimes.map((each) => (
                <tr key={each.name}>
                  <NameCell {...each} />
                  <td className="nowrap">{bytes(each.size)}</td>
                  <td className="nowrap">{users(each)}</td>
                  <td className="muted nowrap">{origin(each)}</td>
                  <td>
                    <Actions>
                      <Remove of={each} />
                      <Use of={each} kind="quiet" />
                    </Actions>
                  </td>
                </tr>
              ))}
            </Table>
          )}
        </Loaded>
        {creating && <NewRuntime onClose={() => setCreating(false)} />}
      </Page>
    </ListOrOne>
  );
}

const users = ({ shared }: Runtime) => (shared ? t("Scoped tokens too") : t("The admin"));
const origin = ({ created_at }: Runtime) => (created_at ? <Time value={created_at} /> : t("Built in"));

function One({ of }: { of: Runtime }) {
  return (
    <Page
      title={of.name}
      about={of.description}
      actions={
        <>
          <Back />
          <Remove of={of} leave />
          <Use of={of} kind="primary" />
        </>
      }
    >
      <Card title={t("Details")}>
        <Facts
          of={[
            [t("Size"), bytes(of.size)],
            [t("Files and folders"), number(of.entries)],
            [t("Usable by"), users(of)],
            [t("Created"), origin(of)],
          ]}
        />
      </Card>
      {of.setup && (
        <Card title={t("Setup command")} about={t("It ran once, when the runtime was made.")}>
          <Snippet>{of.setup}</Snippet>
        </Card>
      )}
      <Card title={t("Settings")} about={t("Each new workspace begins with these as its own.")}>
        {isEmpty(of.settings) ? (
          <p className="muted">{t("None")}</p>
        ) : (
          <Snippet>{pretty(of.settings)}</Snippet>
        )}
      </Card>
    </Page>
  );
}

function Use({ of, kind }: { of: Runtime; kind: "quiet" | "primary" }) {
  const [creating, setCreating] = useState(false);
  return (
    <>
      <Button kind={kind} icon={Plus} onClick={() => setCreating(true)}>
        {t("New workspace")}
      </Button>
      {creating && <NewWorkspace runtime={of.name} onClose={() => setCreating(false)} />}
    </>
  );
}

function Remove({ of: { name, builtin }, leave }: { of: Runtime; leave?: boolean }) {
  if (builtin) return null;
  return (
    <Delete
      name={name}
      loss={t("Workspaces that were made from it stay as they are.")}
      remove={() => call("delete", "/runtimes/{name}", { name })}
      leave={leave}
    />
  );
}
