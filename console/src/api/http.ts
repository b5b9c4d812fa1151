import { t } from "../i18n";
import { remembered, Store } from "../lib/store";
import type { Answer, Arguments, Method, Route, Schemas } from "./types";

export const token = remembered<string>("token", "");
/** Whether the last request was answered at all. */
export const reachable = new Store(true);

export class ApiError extends Error {
  code: string;
  hint: string | null;

  constructor(
    public status: number,
    detail: Schemas["ErrorDetail"],
  ) {
    super(detail.message);
    this.code = detail.code;
    this.hint = detail.hint;
  }
}

export const hasCode = (error: unknown, code: string) => error instanceof ApiError && error.code === code;

/** What is not a parameter of the path goes into the query. */
export function url(route: string, values: object): string {
  const { body: _, ...rest } = values as Record<string, unknown>;
  const path = route.replace(/\{(\w+)\}/g, (_, name) => {
    const value = encodeURIComponent(String(rest[name]));
    delete rest[name];
    return value;
  });
  const pairs = Object.entries(rest).flatMap(([name, value]) =>
    [value ?? []].flat().map((each) => [name, `${each}`]),
  );
  return `/api/v1${path}${pairs.length ? `?${new URLSearchParams(pairs)}` : ""}`;
}

type Options = { headers?: Record<string, string>; signal?: AbortSignal };

async function send(method: string, route: string, values: object, { headers, signal }: Options = {}) {
  const { body } = values as { body?: unknown };
  const sent = token.value;
  const response = await fetch(url(route, values), {
    method: method.toUpperCase(),
    headers: { Authorization: `Bearer ${sent}`, ...headers },
    body: body instanceof Blob ? body : JSON.stringify(body),
    cache: "no-store",
    signal,
  }).catch((error) => {
    if (signal?.aborted) throw error;
    return undefined;
  });
  const detail = response?.ok ? undefined : (await response?.json().catch(() => undefined))?.error;
  const answered = Boolean(response?.ok || detail); // a proxy's own page is no answer
  if (answered !== reachable.value) reachable.set(answered);
  if (response?.ok) return response;
  if (response?.status === 401 && token.value === sent) token.set("");
  const silence = { code: "server_unreachable", message: t("The server does not answer."), hint: null };
  throw new ApiError(response?.status ?? 0, detail ?? silence);
}

export async function isAccepted(other: string): Promise<boolean> {
  const asked = fetch(url("/system", {}), { headers: { Authorization: `Bearer ${other}` } });
  return (await asked.catch(() => undefined))?.ok ?? false;
}

/** For an answer that is not JSON. Any status but a success is thrown as an ApiError. */
export function request<M extends Method, R extends Route<M>>(
  method: M,
  route: R,
  values: Arguments<M, R>,
  options?: Options,
): Promise<Response> {
  return send(method, route as string, values as object, options);
}

export async function call<M extends Method, R extends Route<M>>(
  method: M,
  route: R,
  values: Arguments<M, R>,
  options?: Options,
): Promise<Answer<M, R>> {
  const response = await send(method, route as string, values as object, options);
  return response.status === 204 ? (undefined as never) : response.json();
}

/** Has the browser save the answer. It is never given a type under which it could be shown as a page. */
export async function download<R extends Route<"get">>(name: string, route: R, values: Arguments<"get", R>) {
  const content = await (await send("get", route as string, values as object)).blob();
  const link = document.createElement("a");
  link.href = URL.createObjectURL(content.slice(0, content.size, "application/octet-stream"));
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

/** A page cannot give a WebSocket headers, so the token goes as a subprotocol. */
export function socket(route: string, values: object): WebSocket {
  const bearer = encodeURIComponent(token.value).replace(
    /[()]/g,
    (each) => `%${each.charCodeAt(0).toString(16)}`,
  );
  const opened = new WebSocket(location.origin.replace("http", "ws") + url(route, values), [
    "roost",
    `bearer.${bearer}`,
  ]);
  opened.binaryType = "arraybuffer";
  return opened;
}
