/** The frames that content goes in. */

import { Check, Copy } from "lucide-react";
import { type ReactNode, useEffect, useState } from "react";
import { language, t } from "../i18n";
import { relative } from "../lib/format";
import { Store, useStore } from "../lib/store";
import { Actions, Button, tell } from "./actions";

type Headed = { title: string; about?: ReactNode; actions?: ReactNode; children?: ReactNode };

export function useTitle(title: string) {
  useEffect(() => {
    document.title = `${title} · Roost`;
  }, [title]);
}

/** A view of the server's. A workspace's tabs use `<div className="page">`. */
export function Page({ title, about, actions, children }: Headed) {
  useTitle(title);
  return (
    <div className="page">
      <header>
        <div>
          <h1>{title}</h1>
          {about && <p>{about}</p>}
        </div>
        <Actions>{actions}</Actions>
      </header>
      {children}
    </div>
  );
}

export function Card({ title, about, actions, children }: Headed) {
  return (
    <section className="card" aria-label={title}>
      <header>
        <div>
          <h2>{title}</h2>
          {about && <p>{about}</p>}
        </div>
        <Actions>{actions}</Actions>
      </header>
      {children}
    </section>
  );
}

/** The children are its rows. An empty heading is for a column of buttons. */
export function Table({ head, children }: { head: string[]; children: ReactNode }) {
  return (
    <div className="table">
      <table>
        <thead>
          <tr>
            {head.map((each) => (
              <th key={each} aria-label={each ? undefined : t("Actions")}>
                {each}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>{children}</tbody>
      </table>
    </div>
  );
}

/** Names and values. One without a value is left out. */
export function Facts({ of }: { of: [string, ReactNode][] }) {
  return (
    <dl className="facts">
      {of
        .filter(([, value]) => value || value === 0)
        .map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}

/** Text to be copied. */
export function Snippet({ children }: { children: string }) {
  const [copied, setCopied] = useState(false);
  async function copy() {
    try {
      await navigator.clipboard.writeText(children);
      setCopied(true);
      setTimeout(setCopied, 1500, false);
    } catch {
      tell(new Error(t("The browser does not let this page copy. Select the text instead.")));
    }
  }
  return (
    <div className="snippet">
      <pre>{children}</pre>
      <Button icon={copied ? Check : Copy} label={t("Copy")} onClick={copy} />
    </div>
  );
}

const clock = new Store(0);
setInterval(() => clock.set(Date.now()), 20_000);

/** How long ago, or with `exact` the time of day. */
export function Time({ value, exact }: { value: string; exact?: boolean }) {
  useStore(clock);
  const date = new Date(value);
  return (
    <time dateTime={value} title={date.toLocaleString(language.value)}>
      {exact ? date.toLocaleTimeString(language.value, { hourCycle: "h23" }) : relative(value)}
    </time>
  );
}
