import { X } from "lucide-react";
import { type ReactNode, useEffect, useId, useRef } from "react";
import { t } from "../i18n";
import { Store, useStore } from "../lib/store";
import { Button } from "./actions";
import { Form } from "./forms";

type DialogProps = { title: string; onClose: () => void; wide?: boolean; children: ReactNode };

/** It is open for as long as it is rendered. */
export function Dialog({ title, onClose, wide, children }: DialogProps) {
  const dialog = useRef<HTMLDialogElement>(null);
  const heading = useId();
  useEffect(() => {
    const opener = document.activeElement as HTMLElement | null;
    dialog.current?.showModal();
    return () => opener?.focus();
  }, []);
  return (
    <dialog
      ref={dialog}
      className={wide ? "wide" : ""}
      aria-labelledby={heading}
      onClose={(event) => event.target === dialog.current && onClose()}
    >
      <h2 id={heading}>{title}</h2>
      {children}
      <Button icon={X} label={t("Close")} onClick={onClose} />
    </dialog>
  );
}

type FormDialogProps = DialogProps & { verb: string; submit: (fields: Record<string, string>) => unknown };

/** It closes once `submit` has succeeded. */
export function FormDialog({ verb, submit, children, ...dialog }: FormDialogProps) {
  async function finish(fields: Record<string, string>) {
    await submit(fields);
    dialog.onClose();
  }
  return (
    <Dialog {...dialog}>
      <Form verb={verb} submit={finish} onCancel={dialog.onClose}>
        {children}
      </Form>
    </Dialog>
  );
}

type Question = { title: string; verb: string; detail: ReactNode; answer: (yes: boolean) => void };
const question = new Store<Question | undefined>(undefined);

/** Ask before something is lost. `detail` says what. */
export function confirm(title: string, verb: string, detail: ReactNode): Promise<boolean> {
  question.value?.answer(false);
  return new Promise((answer) => question.set({ title, verb, detail, answer }));
}

export function Confirmation() {
  const asked = useStore(question);
  if (!asked) return null;
  function answer(yes: boolean) {
    question.set(undefined);
    asked?.answer(yes);
  }
  return (
    <Dialog title={asked.title} onClose={() => answer(false)}>
      <div className="stack muted">{asked.detail}</div>
      <footer>
        <Button onClick={() => answer(false)}>{t("Cancel")}</Button>
        <Button kind="danger" onClick={() => answer(true)}>
          {asked.verb}
        </Button>
      </footer>
    </Dialog>
  );
}
