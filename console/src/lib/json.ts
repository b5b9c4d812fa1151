import { t } from "../i18n";

export type Mapping = Record<string, unknown>;

const isMapping = (value: unknown): value is Mapping =>
  typeof value === "object" && value !== null && !Array.isArray(value);

export const isEmpty = (value: object) => Object.keys(value).length === 0;
export const same = (one: unknown, other: unknown) => JSON.stringify(one) === JSON.stringify(other);
export const pretty = (value: unknown) => JSON.stringify(value, null, 2);

/** The smallest merge patch that leads from one to the other. */
export function mergePatch(before: Mapping, after: Mapping): Mapping {
  const changes = Object.keys({ ...before, ...after }).flatMap((name) => {
    const [old, value] = [before[name] ?? null, after[name] ?? null];
    const nested = isMapping(old) && isMapping(value);
    const change = nested ? mergePatch(old, value) : value;
    return (nested ? isEmpty(change as Mapping) : same(old, value)) ? [] : [[name, change]];
  });
  return Object.fromEntries(changes);
}

/** What was typed into the field of this name. */
export function parsed(field: string, text: string): unknown {
  try {
    return JSON.parse(text.trim());
  } catch (error) {
    throw new Error(t("{field} is not JSON: {fault}", { field, fault: (error as Error).message }));
  }
}

export function parsedMapping(field: string, text = ""): Mapping {
  const value = text.trim() ? parsed(field, text) : {};
  if (isMapping(value)) return value;
  throw new Error(t("{field} must be a JSON object.", { field }));
}

/** JSON in ASCII, since a header carries nothing else. */
export function inHeader(value: object): string {
  return JSON.stringify(value).replace(
    /[^ -~]/g,
    (each) => `\\u${each.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}
