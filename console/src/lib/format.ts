import { language } from "../i18n";

export function number(value: number, digits = 0): string {
  return value.toLocaleString(language.value, { maximumFractionDigits: digits });
}

export function bytes(size: number): string {
  const power = Math.min(Math.floor(Math.log2(Math.max(size, 1)) / 10), 4);
  const scaled = size / 1024 ** power;
  return `${number(scaled, scaled < 10 ? 1 : 0)} ${["B", "KB", "MB", "GB", "TB"][power]}`;
}

export function megabytes(size: number | null | undefined): string | undefined {
  return size == null ? undefined : bytes(size * 2 ** 20);
}

export function duration(seconds: number): string {
  const [value, unit] = largestUnit(seconds);
  const digits = value < 10 ? 1 : 0;
  return value.toLocaleString(language.value, { style: "unit", unit, maximumFractionDigits: digits });
}

export function relative(time: string): string {
  const seconds = (Date.parse(time) - Date.now()) / 1000;
  const [value, unit] = Math.abs(seconds) < 60 ? ([0, "second"] as const) : largestUnit(seconds);
  return new Intl.RelativeTimeFormat(language.value, { numeric: "auto" }).format(Math.trunc(value), unit);
}

function largestUnit(seconds: number) {
  const units = [
    [86400, "day"],
    [3600, "hour"],
    [60, "minute"],
  ] as const;
  const [size, unit] = units.find(([size]) => Math.abs(seconds) >= size) ?? [1, "second"];
  return [seconds / size, unit] as const;
}

/** Entries as people list them: on lines, or between commas. */
export function entries(text: string): string[] {
  return text.split(/[\s,，]+/).filter(Boolean);
}
