import { createContext, useCallback, useContext, useEffect, useEffectEvent } from "react";
import { call } from "../api/http";
import { useGet } from "../api/queries";
import type { Event, Schemas, Workspace } from "../api/types";
import type { Feed } from "./feed";

type Current = { workspace: Workspace; id: string; status: Schemas["SandboxStatus"] | undefined; feed: Feed };

export const WorkspaceContext = createContext<Current | undefined>(undefined);

/** The workspace whose tab this is, kept up to date. `id` is its sandbox's too. */
export function useWorkspace(): Current {
  return useContext(WorkspaceContext) as Current;
}

/** Hears each new event of the workspace. */
export function useEvents(listener: (event: Event) => void) {
  const { feed } = useWorkspace();
  const hear = useEffectEvent(listener);
  useEffect(() => feed.listen(hear), [feed]);
}

/** Only the admin changes settings. */
export function useIsAdmin(): boolean {
  return useGet("/system", {}).data?.admin ?? false;
}

export type Permission = Schemas["Token"]["permissions"][number];

/** Whether the token has this permission. No view is shown until that is known. */
export function useMay(permission: Permission): boolean {
  return useGet("/system", {}).data?.permissions?.includes(permission) ?? false;
}

/** Starts a sandbox. A token that may only read does so by reading. */
export function useStart(sandbox: string): () => Promise<Schemas["SandboxStatus"]> {
  const mayExecute = useMay("execute");
  return useCallback(async () => {
    if (mayExecute) return call("post", "/sandboxes/{sandbox}/start", { sandbox });
    await call("get", "/sandboxes/{sandbox}/files/stat", { sandbox, path: "." });
    return call("get", "/sandboxes/{sandbox}", { sandbox });
  }, [sandbox, mayExecute]);
}

/** A merge patch: null takes a setting out. */
export function changeSettings(workspace: string, settings: Record<string, unknown>) {
  return call("patch", "/workspaces/{workspace}", { workspace, body: { settings } });
}
