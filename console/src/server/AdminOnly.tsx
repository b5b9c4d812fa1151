import { Lock } from "lucide-react";
import type { ReactNode } from "react";
import { t } from "../i18n";
import { Empty } from "../ui/states";
import { useIsAdmin } from "../workspace/context";

export function AdminOnly({ children }: { children: ReactNode }) {
  return useIsAdmin() ? children : <Empty icon={Lock} title={t("This page needs the admin's token")} />;
}
