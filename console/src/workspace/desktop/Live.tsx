import type RFB from "@novnc/novnc";
import { Bot, Clipboard, Eye, Hand, ListChecks, MonitorOff, TriangleAlert } from "lucide-react";
import { useEffect, useRef, useState } from "react";
import { call } from "../../api/http";
import { refresh } from "../../api/queries";
import type { Schemas } from "../../api/types";
import { t } from "../../i18n";
import { Actions, Button, tell } from "../../ui/actions";
import { Dialog, FormDialog } from "../../ui/dialogs";
import { Field } from "../../ui/forms";
import { useWayOut } from "../../ui/keys";
import { Empty, Failure, Loading, Note } from "../../ui/states";
import { useWorkspace } from "../context";
import { Readiness } from "./Readiness";
import { TurnOff } from "./setting";
import { Viewers } from "./Viewers";
import { view } from "./viewer";

export function Live({ desktop }: { desktop: Schemas["DesktopStatus"] }) {
  const { id: sandbox } = useWorkspace();
  const host = useRef<HTMLDivElement>(null);
  const toolbar = useRef<HTMLDivElement>(null);
  const wayOut = useWayOut(toolbar);
  const [screen, setScreen] = useState<RFB>();
  /** Set once it no longer tries to connect: it was dismissed, or refused with an error. */
  const [over, setOver] = useState<{ error?: unknown }>();
  const [copied, setCopied] = useState("");
  const [taken, setTaken] = useState(false);
  const [dialog, setDialog] = useState<"clipboard" | "viewers" | "readiness">();
  const held = Boolean(desktop.controlled_since);
  const mine = taken && held;
  const viewers = desktop.viewers ?? [];
  const onClose = () => setDialog(undefined);

  useEffect(() => {
    if (over) return;
    const shown = new AbortController();
    view(
      host.current as HTMLElement,
      sandbox,
      { onScreen: setScreen, onCopied: setCopied },
      shown.signal,
    ).then(
      () => setOver({}),
      (error) => setOver({ error }),
    );
    return () => shown.abort();
  }, [sandbox, over]);

  useEffect(() => {
    if (!held) setTaken(false);
  }, [held]);

  useEffect(() => {
    if (!screen) return;
    screen.viewOnly = !mine;
    host.current?.querySelector("canvas")?.setAttribute("tabindex", mine ? "0" : "-1");
    if (mine) screen.focus();
  }, [screen, mine]);

  async function takeControl() {
    await call("put", "/sandboxes/{sandbox}/desktop/control", { sandbox });
    await refresh(/\/desktop$/);
    setTaken(true);
  }

  function send({ text = "" }: Record<string, string>) {
    if (!screen || !mine) throw new Error(t("Take control first."));
    screen.clipboardPasteFrom(text);
    setCopied(text);
    tell(t("It is on the desktop's clipboard."));
  }

  const others = held ? t("A person has control, and the agent waits") : t("You are watching");
  return (
    <div className="desktop">
      <div className="toolbar" ref={toolbar}>
        <Actions>
          {!mine && (
            <Button kind="primary" icon={Hand} disabled={!screen} act={takeControl}>
              {t("Take control")}
            </Button>
          )}
          {held && (
            <Button
              icon={Bot}
              act={() => call("delete", "/sandboxes/{sandbox}/desktop/control", { sandbox })}
            >
              {t("Hand back")}
            </Button>
          )}
        </Actions>
        <small className="grow" role="status">
          {screen &&
            (mine ? t("You have control, and the agent waits. Shift+Esc leaves the screen.") : others)}
        </small>
        {mine && (
          <Button kind="quiet" icon={Clipboard} onClick={() => setDialog("clipboard")}>
            {t("Clipboard")}
          </Button>
        )}
        <Button kind="quiet" icon={Eye} onClick={() => setDialog("viewers")}>
          {t("{count} viewer|{count} viewers", { count: viewers.length })}
        </Button>
        <Button
          kind="quiet"
          icon={desktop.prerequisites.every((each) => each.status === "ok") ? ListChecks : TriangleAlert}
          onClick={() => setDialog("readiness")}
        >
          {t("Readiness")}
        </Button>
      </div>
      {desktop.error && <Note tone="warn">{desktop.error}</Note>}
      <section aria-label={t("Screen")} className={mine ? "mine" : ""}>
        <div className="screen" ref={host} {...wayOut} />
        {over ? (
          <Empty
            icon={MonitorOff}
            title={over.error ? t("The desktop did not start") : t("This viewer was closed")}
          >
            <Failure error={over.error} />
            <Button onClick={() => setOver(undefined)}>{t("Connect again")}</Button>
          </Empty>
        ) : (
          !screen && <Loading>{t("Connecting to the desktop…")}</Loading>
        )}
      </section>
      {dialog === "clipboard" && (
        <FormDialog title={t("Clipboard")} verb={t("Send")} submit={send} onClose={onClose}>
          <Field
            label={t("Text")}
            hint={t("Send it, then paste with Ctrl+V. What you copy on the desktop shows here.")}
          >
            <textarea name="text" rows={6} defaultValue={copied} />
          </Field>
        </FormDialog>
      )}
      {dialog === "viewers" && (
        <Dialog title={t("Viewers")} onClose={onClose}>
          <Viewers of={viewers} />
        </Dialog>
      )}
      {dialog === "readiness" && (
        <Dialog title={t("Readiness")} onClose={onClose}>
          <Readiness of={desktop.prerequisites} />
          <footer>
            <TurnOff />
          </footer>
        </Dialog>
      )}
    </div>
  );
}
