import { Boxes, Cable, LogOut, type LucideIcon, Menu } from "lucide-react";
import { useState } from "react";
import { Link, useLocation } from "wouter";
import { useGet } from "../api/queries";
import { type Text, t } from "../i18n";
import { SERVER_PAGES } from "../server/pages";
import { Button } from "../ui/actions";
import logo from "./logo.svg";
import { Preferences } from "./Preferences";
import { signOut } from "./SignIn";

export function Sidebar() {
  const [open, setOpen] = useState(false);
  const [location] = useLocation();
  const system = useGet("/system", {}).data;

  function entry({ path, title, icon: Icon }: { path: string; title: Text; icon: LucideIcon }) {
    const current = location.startsWith(path) ? "page" : undefined;
    return (
      <Link key={path} href={path} aria-current={current} onClick={() => setOpen(false)}>
        <Icon />
        {t(title)}
      </Link>
    );
  }

  return (
    <aside className={open ? "sidebar open" : "sidebar"}>
      <header>
        <img src={logo} alt="" width={24} height={24} />
        <strong className="grow">Roost</strong>
        <Button icon={Menu} label={t("Menu")} aria-expanded={open} onClick={() => setOpen(!open)} />
      </header>
      <nav aria-label={t("Server")}>
        {entry({ path: "/workspaces", title: "Workspaces", icon: Boxes })}
        {entry({ path: "/connect", title: "Connect", icon: Cable })}
        {system?.admin && (
          <>
            <small>{t("Server")}</small>
            {SERVER_PAGES.map(entry)}
          </>
        )}
      </nav>
      <footer>
        <Preferences />
        <div className="row">
          <small className="grow">
            {system?.version} ·{" "}
            <a href="/console/assets/notices.txt" target="_blank" rel="noreferrer">
              {t("Licences")}
            </a>
          </small>
          <Button icon={LogOut} label={t("Sign out")} onClick={signOut} />
        </div>
      </footer>
    </aside>
  );
}
