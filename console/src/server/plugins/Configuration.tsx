/** A form drawn from a plugin's JSON Schema. Only the fields that were touched are sent. */

import { useState } from "react";
import { call } from "../../api/http";
import { refresh } from "../../api/queries";
import type { Schemas } from "../../api/types";
import { t } from "../../i18n";
import { isEmpty, parsed, same } from "../../lib/json";
import { tell } from "../../ui/actions";
import { Checkbox, Field, Form } from "../../ui/forms";
import { Card } from "../../ui/layout";
import { Group, Ticks } from "../../ui/lists";

type Property = {
  type?: unknown;
  title?: string;
  description?: string;
  default?: unknown;
  enum?: unknown[];
  items?: Property;
  minimum?: number;
  maximum?: number;
  writeOnly?: boolean;
};
/** `text` is what was typed, and `read` makes the value of it, or throws. Null takes a value out. */
type Edit = { text?: string; read: () => unknown };
type Props = {
  label: string;
  schema: Property;
  required: boolean;
  saved: unknown;
  edit: Edit | undefined;
  onEdit: (edit: Edit | undefined) => void;
};

const MASK = "[secret]";

export function Configuration({ of: { name, config, config_schema } }: { of: Schemas["Plugin"] }) {
  const { properties = {}, required = [] } = config_schema as {
    properties?: Record<string, Property>;
    required?: string[];
  };
  const [edits, setEdits] = useState(new Map<string, Edit | undefined>());

  async function save() {
    const changes = [...edits].flatMap(([field, edit]) => (edit ? [[field, edit.read()]] : []));
    if (!changes.length) return tell(t("Nothing was changed."));
    await call("patch", "/plugins/{name}", { name, body: { config: Object.fromEntries(changes) } });
    await refresh(/^\/plugins$/);
    // What was typed meanwhile stays.
    setEdits((now) => new Map([...now].filter(([field, edit]) => edit !== edits.get(field))));
    tell(t("Saved"));
  }

  if (isEmpty(properties)) return <Card title={t("Configuration")} about={t("This plugin needs none.")} />;
  return (
    <Card title={t("Configuration")} about={t("Saving restarts the plugin.")}>
      <Form verb={t("Save")} submit={save}>
        {Object.entries(properties).map(([field, schema]) => {
          const Control = controlFor(schema, config[field]);
          return (
            <Control
              key={field}
              label={schema.title ?? field}
              schema={schema}
              required={required.includes(field) && schema.default === undefined}
              saved={config[field]}
              edit={edits.get(field)}
              onEdit={(edit) => setEdits(new Map(edits).set(field, edit))}
            />
          );
        })}
      </Form>
    </Card>
  );
}

function controlFor(schema: Property, saved: unknown) {
  if (schema.writeOnly || saved === MASK) return Secret;
  if (schema.type === "boolean") return schema.default === undefined ? Choice : Flag;
  if (schema.enum) return Choice;
  return schema.type === "array" && schema.items?.enum ? Several : Typed;
}

const current = ({ edit, saved, schema }: Props) => (edit ? edit.read() : saved) ?? schema.default;
const spelt = (value: unknown) => (typeof value === "string" ? value : (JSON.stringify(value) ?? ""));

function Secret({ label, schema, required, saved, edit, onEdit }: Props) {
  const isSet = saved !== undefined;
  const removing = edit?.read() === null;
  return (
    <>
      <Field label={label} hint={schema.description}>
        <input
          type="password"
          autoComplete="new-password"
          required={required && !isSet}
          disabled={removing}
          placeholder={isSet ? t("It is set. Leave this empty to keep it.") : t("Not set")}
          value={edit?.text ?? ""}
          onChange={({ target: { value: text } }) => onEdit(text ? { text, read: () => text } : undefined)}
        />
      </Field>
      {isSet && !required && (
        <Checkbox
          label={t("Remove {name}", { name: label })}
          checked={removing}
          onChange={() => onEdit(removing ? undefined : { read: () => null })}
        />
      )}
    </>
  );
}

function Flag(props: Props) {
  const on = current(props) === true;
  return (
    <div className="field">
      <Checkbox label={props.label} checked={on} onChange={() => props.onEdit({ read: () => !on })} />
      {props.schema.description && <small>{props.schema.description}</small>}
    </div>
  );
}

function Choice(props: Props) {
  const { label, schema, required, onEdit } = props;
  const among = schema.enum ?? [true, false];
  const chosen = among.findIndex((each) => same(each, current(props)));
  return (
    <Field label={label} hint={schema.description}>
      <select
        required={required}
        value={chosen < 0 ? "" : chosen}
        onChange={({ target: { value } }) => onEdit({ read: () => (value ? among[Number(value)] : null) })}
      >
        {schema.default === undefined && <option value="">{t("Not set")}</option>}
        {among.map((each, place) => (
          <option key={spelt(each)} value={place}>
            {spelt(each)}
          </option>
        ))}
      </select>
    </Field>
  );
}

function Several(props: Props) {
  const chosen = current(props);
  return (
    <Group label={props.label} hint={props.schema.description}>
      <Ticks
        among={props.schema.items?.enum ?? []}
        chosen={Array.isArray(chosen) ? chosen : []}
        onChange={(values) => props.onEdit({ read: () => values })}
      />
    </Group>
  );
}

/** A text, a number, texts on lines, or else JSON. Left empty, it has its default. */
function Typed({ label, schema, required, saved, edit, onEdit }: Props) {
  const { type } = schema;
  const numeric = type === "integer" || type === "number";
  const lines = type === "array" && schema.items?.type === "string";
  const json = !(numeric || lines || type === "string");

  function shown(value: unknown): string {
    if (value === undefined) return "";
    if (lines && Array.isArray(value)) return value.join("\n");
    return json ? JSON.stringify(value, null, 2) : spelt(value);
  }
  function read(text: string) {
    if (!text.trim()) return null;
    if (lines) return text.split("\n").filter(Boolean);
    return json ? parsed(label, text) : numeric ? Number(text) : text;
  }

  const common = {
    required,
    spellCheck: false,
    placeholder: shown(schema.default),
    value: edit?.text ?? shown(saved),
    onChange: ({ target: { value: text } }: { target: { value: string } }) =>
      onEdit({ text, read: () => read(text) }),
  };
  const hint = [schema.description, lines && t("One on each line."), json && t("As JSON.")]
    .filter(Boolean)
    .join(" ");
  const bounds = {
    type: "number",
    min: schema.minimum,
    max: schema.maximum,
    step: type === "number" ? "any" : 1,
  };
  return (
    <Field label={label} hint={hint}>
      {lines || json || shown(saved ?? schema.default).includes("\n") ? (
        <textarea className="mono" rows={3} {...common} />
      ) : (
        <input autoComplete="off" {...(numeric && bounds)} {...common} />
      )}
    </Field>
  );
}
