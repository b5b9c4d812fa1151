/** What a view shows in place of its content. */

import { CircleAlert, Info, LoaderCircle, type LucideIcon, RotateCw, TriangleAlert } from "lucide-react";
import type { ReactNode } from "react";
import { t, word } from "../i18n";
import { Button } from "./actions";

export function Loading({ children }: { children?: ReactNode }) {
  return (
    <div className="loading" role="status" aria-busy>
      <LoaderCircle />
      {children ?? t("Loading…")}
    </div>
  );
}

export function Empty({
  icon: Icon,
  title,
  children,
}: {
  icon: LucideIcon;
  title: string;
  children?: ReactNode;
}) {
  return (
    <div className="empty">
      <Icon />
      <h3>{title}</h3>
      {children}
    </div>
  );
}

export function Note({ tone = "info", children }: { tone?: "info" | "warn" | "bad"; children: ReactNode }) {
  const Icon = { info: Info, warn: TriangleAlert, bad: CircleAlert }[tone];
  return (
    <div className={`note ${tone}`} role={tone === "bad" ? "alert" : undefined}>
      <Icon />
      {children}
    </div>
  );
}

/** For what was thrown, and for an error among an answer's fields. Nothing if there is none. */
export function Failure({ error, retry }: { error: unknown; retry?: () => unknown }) {
  if (!error) return null;
  const { message, hint } = error as { message?: string; hint?: string | null };
  return (
    <Note tone="bad">
      <div>
        {message ?? `${error}`}
        {hint && <small>{hint}</small>}
      </div>
      {retry && (
        <Button icon={RotateCw} act={retry}>
          {t("Try again")}
        </Button>
      )}
    </Note>
  );
}

type LoadedProps<T> = {
  query: { data: T | undefined; error: unknown; refetch: () => unknown };
  /** Shown for a list without items. */
  empty?: ReactNode;
  children: (data: T) => ReactNode;
};

/** What has been had stays in sight when asking again fails. */
export function Loaded<T>({ query: { data, error, refetch }, empty, children }: LoadedProps<T>) {
  if (data === undefined) return error ? <Failure error={error} retry={refetch} /> : <Loading />;
  return empty && Array.isArray(data) && !data.length ? empty : children(data);
}

type Pages = { hasNextPage: boolean; isFetchingNextPage: boolean; fetchNextPage: () => unknown };

export function More({ of }: { of: Pages }) {
  if (!of.hasNextPage) return null;
  return (
    <div className="more">
      <Button busy={of.isFetchingNextPage} onClick={() => of.fetchNextPage()}>
        {t("Show more")}
      </Button>
    </div>
  );
}

export function ProgressBar({ label, done, total }: { label: string; done?: number; total?: number | null }) {
  return (
    <label className="progress">
      <span>{label}</span>
      <progress value={total ? done : undefined} max={total ?? undefined} />
    </label>
  );
}

const TONES = {
  good: "active running ready completed connected approved allow ok online added enabled",
  warn: "starting connecting queued waiting_approval pending ask warning draining unconfigured modified",
  bad: "failed denied deny lost error refused deleted",
};

/** One of the API's words, in the colour that goes with it. */
export function State({ value }: { value: string }) {
  const [tone] = Object.entries(TONES).find(([, words]) => words.split(" ").includes(value)) ?? [];
  return <span className={`badge state ${tone ?? ""}`}>{word(value)}</span>;
}
