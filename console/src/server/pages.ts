import { KeyRound, Laptop, Layers, Plug, Puzzle, Server, Sparkles } from "lucide-react";
import { Computers } from "./computers/Computers";
import { McpServers } from "./mcp/McpServers";
import { Plugins } from "./plugins/Plugins";
import { Runtimes } from "./runtimes/Runtimes";
import { Skills } from "./skills/Skills";
import { Tokens } from "./tokens/Tokens";
import { Workers } from "./workers/Workers";

/** Only the admin has these. Within each, links and routes are relative to its path. */
export const SERVER_PAGES = [
  { path: "/runtimes", title: "Runtimes", icon: Layers, View: Runtimes },
  { path: "/skills", title: "Skills", icon: Sparkles, View: Skills },
  { path: "/mcp-servers", title: "MCP servers", icon: Plug, View: McpServers },
  { path: "/plugins", title: "Plugins", icon: Puzzle, View: Plugins },
  { path: "/workers", title: "Workers", icon: Server, View: Workers },
  { path: "/computers", title: "Computers", icon: Laptop, View: Computers },
  { path: "/tokens", title: "Tokens", icon: KeyRound, View: Tokens },
] as const;
