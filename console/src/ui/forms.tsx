import {
  cloneElement,
  type InputHTMLAttributes,
  type ReactElement,
  type ReactNode,
  useId,
  useState,
} from "react";
import { flushSync } from "react-dom";
import { refresh } from "../api/queries";
import { t } from "../i18n";
import { Button } from "./actions";
import { Failure } from "./states";

type FormProps = {
  verb: string;
  /** Gets the fields by their `name`. A checkbox that is off is absent. */
  submit: (fields: Record<string, string>) => unknown;
  onCancel?: () => void;
  children: ReactNode;
};

/** A refusal shows beneath the fields, which keep what was typed. */
export function Form({ verb, submit, onCancel, children }: FormProps) {
  const [busy, setBusy] = useState(false);
  const [error, setError] = useState<unknown>();
  async function send(form: HTMLFormElement) {
    setBusy(true);
    setError(undefined);
    try {
      await submit(Object.fromEntries(new FormData(form)) as Record<string, string>);
    } catch (failure) {
      flushSync(() => setError(failure));
      form.querySelector(":scope > [role=alert]")?.scrollIntoView({ block: "nearest" });
    }
    setBusy(false);
    void refresh();
  }
  return (
    <form
      className="stack"
      onSubmit={(event) => {
        event.preventDefault();
        event.stopPropagation(); // a dialog's form may be rendered within another
        if (!busy) void send(event.currentTarget);
      }}
    >
      {children}
      <Failure error={error} />
      <footer>
        {onCancel && <Button onClick={onCancel}>{t("Cancel")}</Button>}
        <Button type="submit" kind="primary" busy={busy}>
          {verb}
        </Button>
      </footer>
    </form>
  );
}

type FieldProps = {
  label: string;
  hint?: ReactNode;
  children: ReactElement<InputHTMLAttributes<HTMLElement>>;
};

/** Around one input, select or textarea. */
export function Field({ label, hint, children }: FieldProps) {
  const id = useId();
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      {cloneElement(children, { id, "aria-describedby": hint ? `${id}-hint` : undefined })}
      {hint && <small id={`${id}-hint`}>{hint}</small>}
    </div>
  );
}

export function Checkbox({ label, ...rest }: { label: string } & InputHTMLAttributes<HTMLInputElement>) {
  return (
    <label className="checkbox">
      <input type="checkbox" {...rest} />
      {label}
    </label>
  );
}
