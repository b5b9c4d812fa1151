import {
  Activity,
  Box,
  Folder,
  Globe,
  History,
  MessageSquare,
  Monitor,
  Puzzle,
  ShieldCheck,
  SquareTerminal,
} from "lucide-react";
import { lazy } from "react";

/** Within each, links and routes are relative to its path. */
export const TABS = [
  { path: "/chat", title: "Chat", icon: MessageSquare, View: lazy(() => import("./chat/Chat")) },
  { path: "/files", title: "Files", icon: Folder, View: lazy(() => import("./files/Files")) },
  {
    path: "/terminal",
    title: "Terminal",
    icon: SquareTerminal,
    View: lazy(() => import("./terminal/Terminal")),
  },
  { path: "/desktop", title: "Desktop", icon: Monitor, View: lazy(() => import("./desktop/Desktop")) },
  { path: "/history", title: "History", icon: History, View: lazy(() => import("./history/History")) },
  { path: "/sandbox", title: "Sandbox", icon: Box, View: lazy(() => import("./sandbox/Sandbox")) },
  { path: "/network", title: "Network", icon: Globe, View: lazy(() => import("./network/Network")) },
  {
    path: "/approvals",
    title: "Approvals",
    icon: ShieldCheck,
    View: lazy(() => import("./approvals/Approvals")),
  },
  {
    path: "/extensions",
    title: "Extensions",
    icon: Puzzle,
    View: lazy(() => import("./extensions/Extensions")),
  },
  { path: "/events", title: "Events", icon: Activity, View: lazy(() => import("./events/Events")) },
] as const;
