import { GitBranch, Sparkles, Upload } from "lucide-react";
import { useState } from "react";
import { call } from "../../api/http";
import { useAll } from "../../api/queries";
import type { Schemas } from "../../api/types";
import { t } from "../../i18n";
import { bytes } from "../../lib/format";
import { Actions, Button, PickFiles, tell } from "../../ui/actions";
import { FormDialog } from "../../ui/dialogs";
import { Page, Table, Time } from "../../ui/layout";
import { Empty, Loaded, Note } from "../../ui/states";
import { ARCHIVES, GitFields, gitSource } from "../fields";
import { Back, Delete, ListOrOne, NameCell } from "../named";

type Skill = Schemas["Skill"];

export function Skills() {
  const list = useAll("/skills", {});
  const [cloning, setCloning] = useState(false);
  const [warnings, setWarnings] = useState<Schemas["Problem"][]>([]);

  function report({ changed, problems }: Schemas["InstalledSkills"]) {
    setWarnings(problems);
    tell(
      changed.length
        ? t("Installed {names}.", { names: changed.join(", ") })
        : t("These skills are in use already."),
    );
  }
  const upload = async ([body]: File[]) => report(await call("post", "/skills", { body }));
  const clone = async (fields: Record<string, string>) =>
    report(await call("post", "/skills/clone", { body: gitSource(fields) }));

  return (
    <ListOrOne query={list} One={Versions}>
      <Page
        title={t("Skills")}
        about={t("Instructions and scripts that agents load on demand, in the workspaces that bind them.")}
        actions={
          <>
            <Button icon={GitBranch} onClick={() => setCloning(true)}>
              {t("Clone from git")}
            </Button>
            <PickFiles kind="primary" icon={Upload} accept={ARCHIVES} take={upload}>
              {t("Upload an archive")}
            </PickFiles>
          </>
        }
      >
        {warnings.length > 0 && (
          <Note tone="warn">
            <p>{warnings.map(({ path, message }) => `${path}: ${message}`).join("\n")}</p>
            <Button onClick={() => setWarnings([])}>{t("Dismiss")}</Button>
          </Note>
        )}
        <Loaded
          query={list}
          empty={
            <Empty icon={Sparkles} title={t("No skills yet")}>
              <p>{t("Each folder with a SKILL.md in an archive or a repository becomes one.")}</p>
            </Empty>
          }
        >
          {(skills) => (
            <Table head={[t("Name"), t("Version"), t("Size"), t("Installed"), ""]}>
              {skills.map((each) => (
                <Row key={each.name} of={each} />
              ))}
            </Table>
          )}
        </Loaded>
        {cloning && (
          <FormDialog
            title={t("Clone from git")}
            verb={t("Install")}
            submit={clone}
            onClose={() => setCloning(false)}
          >
            <GitFields />
          </FormDialog>
        )}
      </Page>
    </ListOrOne>
  );
}

function Row({ of }: { of: Skill }) {
  const used = of.versions.find(({ number }) => number === of.version);
  return (
    <tr>
      <NameCell {...of} />
      <td className="nowrap">
        {t("{number} of {total}", { number: of.version, total: of.versions.length })}
      </td>
      <td className="nowrap">{used && bytes(used.size)}</td>
      <td className="muted">{used && <Time value={used.created_at} />}</td>
      <td>
        <Actions>
          <Remove name={of.name} />
        </Actions>
      </td>
    </tr>
  );
}

function Versions({ of: { name, description, version, versions } }: { of: Skill }) {
  return (
    <Page
      title={name}
      about={description}
      actions={
        <>
          <Back />
          <Remove name={name} leave />
        </>
      }
    >
      <Table head={[t("Version"), t("Source"), t("Size"), t("Installed"), ""]}>
        {[...versions].reverse().map(({ number, url, commit, size, created_at }) => (
          <tr key={number}>
            <td>
              <strong>v{number}</strong>
            </td>
            <td>
              {url ?? t("An archive")}
              {commit && <small className="mono">{commit.slice(0, 12)}</small>}
            </td>
            <td className="nowrap">{bytes(size)}</td>
            <td className="muted">
              <Time value={created_at} />
            </td>
            <td>
              <Actions>
                {number === version ? (
                  <span className="badge state good">{t("Current version")}</span>
                ) : (
                  <Button act={() => call("patch", "/skills/{name}", { name, body: { version: number } })}>
                    {t("Use v{number}", { number })}
                  </Button>
                )}
              </Actions>
            </td>
          </tr>
        ))}
      </Table>
    </Page>
  );
}

function Remove({ name, leave }: { name: string; leave?: boolean }) {
  return (
    <Delete
      name={name}
      loss={t("All its versions are lost, and the workspaces that bind it lose it at once.")}
      remove={() => call("delete", "/skills/{name}", { name })}
      leave={leave}
    />
  );
}
