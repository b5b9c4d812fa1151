/** What the pages share that list things by name, and show one of them at `/NAME`. */

import "./server.css";
import { ArrowLeft, SearchX, Trash2 } from "lucide-react";
import type { ReactNode } from "react";
import { Link, Route, Switch, useLocation } from "wouter";
import { t } from "../i18n";
import { Button } from "../ui/actions";
import { confirm } from "../ui/dialogs";
import { Empty, Loaded } from "../ui/states";

type NamedProps<T> = {
  query: { data: T[] | undefined; error: unknown; refetch: () => unknown };
  One: (props: { of: T }) => ReactNode;
  /** The list. */
  children: ReactNode;
};

export function ListOrOne<T extends { name: string }>({ query, One, children }: NamedProps<T>) {
  function one(name: string, all: T[]) {
    const found = all.find((each) => each.name === name);
    if (found) return <One key={name} of={found} />;
    return (
      <Empty icon={SearchX} title={t("There is no {name}", { name })}>
        <Back />
      </Empty>
    );
  }
  return (
    <Switch>
      <Route path="/:name">{({ name }) => <Loaded query={query}>{(all) => one(name, all)}</Loaded>}</Route>
      <Route>{children}</Route>
    </Switch>
  );
}

export function NameCell({ name, description }: { name: string; description: string }) {
  return (
    <td className="named">
      <Link href={`/${encodeURIComponent(name)}`}>
        <strong>{name}</strong>
      </Link>
      <small>{description}</small>
    </td>
  );
}

export function Back() {
  return (
    <Link className="button quiet" href="/">
      <ArrowLeft />
      {t("Back")}
    </Link>
  );
}

type DeleteProps = {
  name: string;
  loss: string;
  remove: () => Promise<unknown>;
  /** It stands on the thing's own page, which is left afterwards. */
  leave?: boolean;
};

export function Delete({ name, loss, remove, leave }: DeleteProps) {
  const [, navigate] = useLocation();
  async function act() {
    if (!(await confirm(t("Delete {name}?", { name }), t("Delete"), loss))) return;
    await remove();
    if (leave) navigate("/", { replace: true });
  }
  if (!leave) return <Button icon={Trash2} label={t("Delete {name}", { name })} act={act} />;
  return (
    <Button kind="danger" icon={Trash2} act={act}>
      {t("Delete")}
    </Button>
  );
}
