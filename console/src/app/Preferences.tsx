import { language, t } from "../i18n";
import { remembered, useStore } from "../lib/store";

export const theme = remembered<string>("theme", "system");

function apply() {
  document.documentElement.dataset.theme = theme.value;
}
apply();
theme.subscribe(apply);

export function Preferences() {
  return (
    <div className="preferences">
      <select
        aria-label={t("Theme")}
        value={useStore(theme)}
        onChange={(event) => theme.set(event.target.value)}
      >
        <option value="system">{t("Auto")}</option>
        <option value="light">{t("Light")}</option>
        <option value="dark">{t("Dark")}</option>
      </select>
      <select
        aria-label={t("Language")}
        value={language.value}
        onChange={(event) => language.set(event.target.value as typeof language.value)}
      >
        <option value="en">English</option>
        <option value="zh-CN">简体中文</option>
      </select>
    </div>
  );
}
