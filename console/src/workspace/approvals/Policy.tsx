import type { Schemas } from "../../api/types";
import { t, word } from "../../i18n";
import { duration } from "../../lib/format";
import { Field } from "../../ui/forms";
import { Table } from "../../ui/layout";
import { Cell, Rows } from "../../ui/lists";
import { State } from "../../ui/states";
import { useWorkspace } from "../context";
import { type Editing, SettingCard } from "../SettingCard";

type Rule = Schemas["Rule-Output"];
type Ruling = Rule["decision"];

const BLANK: Rule = { tool: "", match: null, computer: null, decision: "ask" };

export function Policy() {
  const { default: otherwise, timeout_s, rules } = useWorkspace().workspace.settings.approval;
  const onComputers = rules.some((each) => each.computer);
  return (
    <SettingCard
      section="approval"
      title={t("Policy")}
      about={t("It holds for tool calls, and not for the terminal, the files or commands sent to the API.")}
      keys={[
        ["default", t("Where no rule fits"), <State key="default" value={otherwise} />],
        ["timeout_s", t("Timeout"), timeout_s ? duration(timeout_s) : t("Calls wait without end")],
        [
          "rules",
          t("Rules"),
          rules.length ? t("{count} rule|{count} rules", { count: rules.length }) : t("None"),
        ],
      ]}
      Fields={Fields}
      wide
    >
      {rules.length > 0 && (
        <Table head={[t("Tool"), t("Pattern"), ...(onComputers ? [t("Computer")] : []), t("Decision")]}>
          {rules.map((each, place) => (
            // biome-ignore lint/suspicious/noArrayIndexKey: two may be alike
            <tr key={place}>
              <td className="mono">{each.tool}</td>
              <td className={each.match ? "mono" : "muted"}>{each.match ?? t("Any call")}</td>
              {onComputers && <td className="mono">{each.computer ?? "–"}</td>}
              <td>
                <State value={each.decision} />
              </td>
            </tr>
          ))}
        </Table>
      )}
    </SettingCard>
  );
}

function Fields({ draft, change }: Editing<"approval">) {
  const rulings = ["allow", "ask", "deny"].map((each) => (
    <option key={each} value={each}>
      {word(each)}
    </option>
  ));
  return (
    <>
      <div className="columns">
        <Field label={t("Where no rule fits")}>
          <select
            value={draft.default}
            onChange={(event) => change({ default: event.target.value as Ruling })}
          >
            {rulings}
          </select>
        </Field>
        <Field label={t("Timeout, in seconds")} hint={t("A call that has waited this long is denied.")}>
          <input
            type="number"
            min={0}
            step="any"
            placeholder={t("None")}
            defaultValue={draft.timeout_s ?? ""}
            onChange={({ target }) => change({ timeout_s: target.value ? Number(target.value) : null })}
          />
        </Field>
      </div>
      <Rows
        label={t("Rules")}
        hint={t(
          "The most specific rule decides, and among equals the strictest. A pattern is a command, a path or a URL, and * stands for anything.",
        )}
        add={t("Add a rule")}
        blank={BLANK}
        of={draft.rules}
        onChange={(rules) => change({ rules })}
      >
        {(rule, edit) => (
          <>
            <Cell
              label={t("Tool")}
              required
              value={rule.tool}
              onChange={(text) => edit({ tool: text.trim() })}
            />
            <Cell
              label={t("Pattern")}
              value={rule.match ?? ""}
              onChange={(text) => edit({ match: text || null })}
            />
            <Cell
              label={t("Computer")}
              value={rule.computer ?? ""}
              onChange={(text) => edit({ computer: text.trim() || null })}
            />
            <select
              aria-label={t("Decision")}
              value={rule.decision}
              onChange={(event) => edit({ decision: event.target.value as Ruling })}
            >
              {rulings}
            </select>
          </>
        )}
      </Rows>
    </>
  );
}
