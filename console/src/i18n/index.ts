/** The English text is its own key, and the type checker refuses one that has no translation. */

import { remembered } from "../lib/store";
import chat from "./zh/chat";
import common from "./zh/common";
import files from "./zh/files";
import sandbox from "./zh/sandbox";
import server from "./zh/server";
import settings from "./zh/settings";
import words from "./zh/words";

const CHINESE = { ...common, ...chat, ...files, ...sandbox, ...settings, ...server };

export type Text = keyof typeof CHINESE;
export const language = remembered<"en" | "zh-CN">(
  "language",
  navigator.language.startsWith("zh") ? "zh-CN" : "en",
);

/** `{name}` stands for a value. In `{count} file|{count} files`, the value `count` chooses. */
export function t(text: Text, values: Record<string, string | number> = {}): string {
  const forms = (language.value === "en" ? text : CHINESE[text]).split("|");
  const form = forms.at(values.count === 1 ? 0 : -1) as string;
  return form.replace(/\{(\w+)\}/g, (_, name) => values[name]?.toLocaleString(language.value) ?? "");
}

/** One of the API's own words, such as a state. One from a newer server shows as it is. */
export function word(value: string): string {
  const known = language.value !== "en" && Object.hasOwn(words, value);
  return known ? (words[value] as string) : value.replaceAll("_", " ");
}
