import { useEffect, useState } from "react";
import { Link, useLocation } from "wouter";
import { call } from "../api/http";
import { useAll, useGet } from "../api/queries";
import type { Workspace } from "../api/types";
import { t } from "../i18n";
import { Dialog } from "../ui/dialogs";
import { Checkbox, Field, Form } from "../ui/forms";
import { Failure, ProgressBar } from "../ui/states";
import { useIsAdmin, useStart } from "../workspace/context";
import { TaskProgress } from "../workspace/TaskProgress";

export function NewWorkspace({ onClose, runtime: first = "" }: { onClose: () => void; runtime?: string }) {
  const runtimes = useAll("/runtimes", {});
  const isAdmin = useIsAdmin();
  const [runtime, setRuntime] = useState(first);
  const [made, setMade] = useState<Workspace>();

  async function create({ name, desktop }: Record<string, string>) {
    const body = {
      name: name || null,
      runtime: runtime || null,
      ...(desktop && { settings: { desktop: true } }),
    };
    setMade(await call("post", "/workspaces", { body }));
  }

  return (
    <Dialog title={t("New workspace")} onClose={onClose}>
      {made ? (
        <Starting workspace={made} />
      ) : (
        <Form verb={t("Create")} submit={create} onCancel={onClose}>
          <Field label={t("Name")}>
            <input name="name" placeholder={t("Optional")} autoComplete="off" />
          </Field>
          <Field
            label={t("Runtime")}
            hint={runtimes.data?.find((each) => each.name === runtime)?.description}
          >
            <select value={runtime} onChange={(event) => setRuntime(event.target.value)}>
              <option value="">{t("None")}</option>
              {runtimes.data?.map(({ name }) => (
                <option key={name}>{name}</option>
              ))}
            </select>
          </Field>
          <Failure error={runtimes.error} />
          {isAdmin && <Checkbox name="desktop" label={t("With a desktop and a browser")} />}
        </Form>
      )}
    </Dialog>
  );
}

/** A runtime's files, its packages or an image may take a while to come. */
function Starting({ workspace: { id, name } }: { workspace: Workspace }) {
  const [, navigate] = useLocation();
  const [error, setError] = useState<unknown>();
  const progress = useGet("/sandboxes/{sandbox}", { sandbox: id }, { every: 0.3, enabled: !error }).data
    ?.progress;
  const start = useStart(id);
  const place = `~/console/workspaces/${id}`;

  useEffect(() => {
    let watching = true;
    start().then(() => watching && navigate(place), setError);
    return () => {
      watching = false;
    };
  }, [start, place, navigate]);

  return (
    <>
      <p>{t("{name} is created.", { name })}</p>
      <Failure error={error} />
      {!error &&
        (progress ? <TaskProgress of={progress} /> : <ProgressBar label={t("Starting the sandbox…")} />)}
      <footer>
        <Link className="button" href={place}>
          {t("Open")}
        </Link>
      </footer>
    </>
  );
}
