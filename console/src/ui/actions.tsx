/** Doing things: buttons, the question before a loss, and telling how it went. */

import { CircleAlert, CircleCheck, LoaderCircle, type LucideIcon, X } from "lucide-react";
import { type ButtonHTMLAttributes, type ReactNode, useEffect, useRef, useState } from "react";
import { ApiError } from "../api/http";
import { refresh } from "../api/queries";
import { t } from "../i18n";
import { Store, useStore } from "../lib/store";

type Toast = { id: number; text: string; failed: boolean };
const toasts = new Store<Toast[]>([]);
let told = 0;

const dismiss = (id: number) => toasts.set(toasts.value.filter((each) => each.id !== id));

/** Good news leaves by itself. */
export function tell(news: unknown) {
  const failed = typeof news !== "string";
  const hint = news instanceof ApiError && news.hint ? ` (${news.hint})` : "";
  const toast = { id: ++told, text: news instanceof Error ? news.message + hint : `${news}`, failed };
  toasts.set([...toasts.value.filter((each) => each.text !== toast.text).slice(-3), toast]);
  setTimeout(dismiss, failed ? 20_000 : 4000, toast.id);
}

export function Toasts() {
  const shown = useStore(toasts);
  const layer = useRef<HTMLDivElement>(null);
  useEffect(() => {
    // Only what was shown last lies above an open dialog.
    layer.current?.hidePopover();
    if (shown.length) layer.current?.showPopover();
  }, [shown]);
  return (
    <div className="toasts" popover="manual" ref={layer}>
      {shown.map(({ id, text, failed }) => (
        <div key={id} className={failed ? "toast failed" : "toast"} role={failed ? "alert" : "status"}>
          {failed ? <CircleAlert /> : <CircleCheck />}
          <span>{text}</span>
          <Button icon={X} label={t("Dismiss")} onClick={() => dismiss(id)} />
        </div>
      ))}
    </div>
  );
}

/** Runs work that changes something. A failure is told, and afterwards all that is shown is read again. */
export async function attempt(work: () => unknown) {
  try {
    await work();
  } catch (error) {
    tell(error);
  }
  void refresh();
}

type ButtonProps = ButtonHTMLAttributes<HTMLButtonElement> & {
  icon?: LucideIcon;
  /** For a button that shows only its icon. */
  label?: string;
  kind?: "primary" | "danger" | "quiet";
  busy?: boolean;
  /** In place of `onClick`, for work on the server. The button is busy until that is done. */
  act?: () => unknown;
};

export function Button({ icon, label, kind, busy, act, children, ...rest }: ButtonProps) {
  const [acting, setActing] = useState(false);
  const waits = busy || acting;
  const Icon = waits ? LoaderCircle : icon;
  async function run(work: () => unknown) {
    setActing(true);
    await attempt(work);
    setActing(false);
  }
  return (
    <button
      type="button"
      className={`button ${kind ?? (label ? "quiet" : "")} ${label ? "icon" : ""}`}
      aria-label={label}
      title={label}
      aria-busy={waits}
      onClick={act && (() => waits || run(act))}
      {...rest}
    >
      {Icon && <Icon />}
      {children}
    </button>
  );
}

type PickProps = Omit<ButtonProps, "act"> & {
  take: (files: File[]) => unknown;
  multiple?: boolean;
  accept?: string;
};

/** A button that asks for files. */
export function PickFiles({ take, multiple, accept, ...rest }: PickProps) {
  const input = useRef<HTMLInputElement>(null);
  const [busy, setBusy] = useState(false);
  async function picked(element: HTMLInputElement) {
    const files = [...(element.files ?? [])];
    element.value = ""; // or the same file could not be picked twice
    setBusy(true);
    if (files.length) await attempt(() => take(files));
    setBusy(false);
  }
  return (
    <>
      <Button {...rest} busy={busy} onClick={() => input.current?.click()} />
      <input
        ref={input}
        type="file"
        hidden
        multiple={multiple}
        accept={accept}
        onChange={(e) => picked(e.target)}
      />
    </>
  );
}

export function Actions({ children }: { children: ReactNode }) {
  return <div className="actions">{children}</div>;
}
