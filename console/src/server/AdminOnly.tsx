import { Lock } from "lucide-react";
import type { ReactNode } from "react";
import { useGet } from "../api/queries";
import { t } from "../i18n";
import { Empty, Loaded } from "../ui/states";

export function AdminOnly({ children }: { children: ReactNode }) {
  return (
    <Loaded query={useGet("/system", {})}>
      {({ admin }) =>
        admin ? children : <Empty icon={Lock} title={t("This page needs the admin's token")} />
      }
    </Loaded>
  );
}
