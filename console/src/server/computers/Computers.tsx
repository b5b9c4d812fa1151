import { Laptop, Plus } from "lucide-react";
import { useState } from "react";
import { call } from "../../api/http";
import { useAll } from "../../api/queries";
import type { Schemas } from "../../api/types";
import { t } from "../../i18n";
import { Actions, Button } from "../../ui/actions";
import { FormDialog } from "../../ui/dialogs";
import { Field } from "../../ui/forms";
import { Page, Table, Time } from "../../ui/layout";
import { Empty, Loaded, State } from "../../ui/states";
import { ShownOnce } from "../fields";
import { Delete } from "../named";

const COMMANDS = {
  isolated: ["good", "In a sandbox"],
  unisolated: ["bad", "Not isolated"],
  refused: ["", "Refused"],
} as const;

export function Computers() {
  const list = useAll("/computers", {}, { every: 2 });
  const [adding, setAdding] = useState(false);
  const [issued, setIssued] = useState<Schemas["IssuedComputer"]>();
  const add = async ({ name = "" }: Record<string, string>) =>
    setIssued(await call("post", "/computers", { body: { name } }));
  return (
    <Page
      title={t("Computers")}
      about={t("Your own machines, each of which dials in and offers one folder to work in.")}
      actions={
        <Button kind="primary" icon={Plus} onClick={() => setAdding(true)}>
          {t("Add a computer")}
        </Button>
      }
    >
      <Loaded
        query={list}
        empty={
          <Empty icon={Laptop} title={t("No computers yet")}>
            <p>{t("A workspace can live on one, or aim its tools at it. The machine needs no open port.")}</p>
          </Empty>
        }
      >
        {(computers) => (
          <Table head={[t("Name"), t("State"), t("Folder"), t("Commands"), t("Last seen"), ""]}>
            {computers.map((each) => (
              <Row key={each.name} of={each} />
            ))}
          </Table>
        )}
      </Loaded>
      {adding && (
        <FormDialog title={t("Add a computer")} verb={t("Add")} submit={add} onClose={() => setAdding(false)}>
          <Field label={t("Name")}>
            <input name="name" required autoComplete="off" placeholder="laptop" />
          </Field>
        </FormDialog>
      )}
      {issued && !adding && (
        <ShownOnce
          title={t("Connect {name}", { name: issued.name })}
          about={t(
            "Run this on the computer, in the folder to offer, with the URL at which it reaches this server.",
          )}
          text={`ROOST_COMPUTER_KEY=${issued.key} roost connect '${location.origin}' --root .`}
          onClose={() => setIssued(undefined)}
        />
      )}
    </Page>
  );
}

function Row({ of: { name, online, last_seen_at, terms } }: { of: Schemas["Computer"] }) {
  const commands = terms && COMMANDS[terms.commands];
  const enforced = Object.keys(terms?.enforced ?? {}).filter((each) => terms?.enforced[each]);
  return (
    <tr>
      <td>
        <strong className="nowrap">{name}</strong>
        <small className="nowrap">{terms?.system}</small>
      </td>
      <td>
        <State value={online ? "online" : "offline"} />
      </td>
      <td>
        {terms ? <code>{terms.root}</code> : "–"}
        {terms && <small>{terms.read_only ? t("Can only be read") : t("Can be changed")}</small>}
      </td>
      <td className="finding">
        {commands ? <span className={`badge ${commands[0]}`}>{t(commands[1])}</span> : "–"}
        {enforced.length > 0 && <small>{t("Enforces {names}", { names: enforced.join(", ") })}</small>}
      </td>
      <td className="muted nowrap">
        {online ? t("Now") : last_seen_at ? <Time value={last_seen_at} /> : t("Not yet")}
      </td>
      <td>
        <Actions>
          <Delete
            name={name}
            loss={t(
              "Its key is revoked, and it is dropped at once. Move the workspaces that live there first.",
            )}
            remove={() => call("delete", "/computers/{name}", { name })}
          />
        </Actions>
      </td>
    </tr>
  );
}
