import { useState } from "react";
import { call } from "../../api/http";
import type { Schemas } from "../../api/types";
import { t } from "../../i18n";
import { entries } from "../../lib/format";
import { tell } from "../../ui/actions";
import { FormDialog } from "../../ui/dialogs";
import { Field } from "../../ui/forms";
import { Cell, Rows } from "../../ui/lists";
import { Advanced } from "../fields";

type Draft = Schemas["McpServerDefinition-Input"];
type Pair = { name: string; value: string };

const pairs = (values = {}) => Object.entries<string>(values).map(([name, value]) => ({ name, value }));
const mapping = (rows: Pair[]) => Object.fromEntries(rows.map(({ name, value }) => [name.trim(), value]));

/** What is not touched is sent back as it came. */
export function Definition({ of, onClose }: { of?: Schemas["McpServer"]; onClose: () => void }) {
  const [draft, setDraft] = useState<Draft>(of?.definition ?? {});
  const [remote, setRemote] = useState(Boolean(draft.url));
  const [env, setEnv] = useState(pairs(draft.env));
  const [headers, setHeaders] = useState(pairs(draft.headers));

  /** For an input that starts with `shown`, and whose text is `read` into the draft. */
  const bound = <K extends keyof Draft>(
    key: K,
    shown: string | number | null | undefined,
    read: (text: string) => Draft[K],
  ) => ({
    defaultValue: shown ?? "",
    autoComplete: "off",
    spellCheck: false,
    onChange: (event: { target: { value: string } }) =>
      setDraft({ ...draft, [key]: read(event.target.value) }),
  });
  const orNull = (text: string) => text.trim() || null;

  async function save({ name = of?.name ?? "" }: Record<string, string>) {
    if (!of && (await call("get", "/mcp-servers", {})).items.some((each) => each.name === name))
      throw new Error(t("There is already a server called {name}.", { name }));
    const { type, command, args, cwd, url, env: _env, headers: _headers, ...common } = draft;
    const way = remote ? { url, headers: mapping(headers) } : { command, args, cwd, env: mapping(env) };
    const body: Draft = { ...common, ...way, type: type && (remote ? "http" : "stdio") };
    await call("put", "/mcp-servers/{name}", { name, body });
    tell(t("Saved"));
  }

  return (
    <FormDialog title={of?.name ?? t("Add a server")} verb={t("Save")} submit={save} onClose={onClose}>
      {!of && (
        <Field label={t("Name")}>
          <input name="name" required autoComplete="off" />
        </Field>
      )}
      <Field label={t("Description")}>
        <input placeholder={t("Optional")} {...bound("description", draft.description, String)} />
      </Field>
      <Field label={t("Kind")}>
        <select
          value={remote ? "http" : "stdio"}
          onChange={(event) => setRemote(event.target.value === "http")}
        >
          <option value="stdio">{t("A command in the sandbox")}</option>
          <option value="http">{t("A URL")}</option>
        </select>
      </Field>
      {remote ? (
        <>
          <Field key="url" label="URL">
            <input className="mono" inputMode="url" required {...bound("url", draft.url, orNull)} />
          </Field>
          <Pairs label={t("Headers")} add={t("Add a header")} of={headers} onChange={setHeaders} />
        </>
      ) : (
        <>
          <Field
            key="command"
            label={t("Command")}
            hint={t("A program; or without arguments, a line for the shell.")}
          >
            <input className="mono" required {...bound("command", draft.command, orNull)} />
          </Field>
          <Field label={t("Arguments")} hint={t("One on each line.")}>
            <textarea
              className="mono"
              rows={2}
              {...bound("args", draft.args?.join("\n"), (text) => text.split("\n").filter(Boolean))}
            />
          </Field>
          <Pairs label={t("Variables")} add={t("Add a variable")} of={env} onChange={setEnv} />
        </>
      )}
      <Advanced>
        {!remote && (
          <Field label={t("Working folder")}>
            <input className="mono" placeholder="/workspace" {...bound("cwd", draft.cwd, orNull)} />
          </Field>
        )}
        <Field label={t("Timeout, in seconds")}>
          <input
            type="number"
            min={0}
            step="any"
            placeholder="120"
            {...bound("timeout_s", draft.timeout_s, (text) => (text ? Number(text) : undefined))}
          />
        </Field>
        <Field label={t("Only these tools")} hint={t("Names or globs, between commas.")}>
          <input
            className="mono"
            {...bound("include", draft.include?.join(", "), (text) => (text.trim() ? entries(text) : null))}
          />
        </Field>
        <Field label={t("Not these tools")}>
          <input className="mono" {...bound("exclude", draft.exclude?.join(", "), entries)} />
        </Field>
      </Advanced>
    </FormDialog>
  );
}

function Pairs(props: { label: string; add: string; of: Pair[]; onChange: (rows: Pair[]) => void }) {
  const hint = t("Values are stored and shown as they are, so write a key as {form}.", {
    form: `\${secrets.NAME}`,
  });
  return (
    <Rows {...props} hint={hint} blank={{ name: "", value: "" }}>
      {(row, edit) => (
        <>
          <Cell label={t("Name")} required value={row.name} onChange={(name) => edit({ name })} />
          <Cell label={t("Value")} value={row.value} onChange={(value) => edit({ value })} />
        </>
      )}
    </Rows>
  );
}
