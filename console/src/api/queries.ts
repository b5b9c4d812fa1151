/** Reading from the API. A query's key is its route and its arguments. */

import { type Query, QueryClient, useInfiniteQuery, useQuery } from "@tanstack/react-query";
import { useMemo } from "react";
import { ApiError, call, hasCode, reachable, token } from "./http";
import type { Answer, Arguments, Item, Route } from "./types";

export const queries = new QueryClient({
  defaultOptions: {
    queries: {
      networkMode: "always", // a server on this machine needs no network
      retry: (failures, error) => failures < 2 && error instanceof ApiError && error.status >= 500,
    },
  },
});
token.subscribe(() => queries.clear());
reachable.subscribe(() => reachable.value && refresh());

type Options = {
  enabled?: boolean;
  /** Ask again after this many seconds, while the page is in sight. */
  every?: number;
  /** The route starts a sandbox, so it is asked again only while this one runs. */
  wakes?: string;
  /** The answer never changes. */
  fixed?: boolean;
};

const translated = ({ enabled, every, fixed }: Options) => ({
  enabled,
  refetchInterval: every && every * 1000,
  staleTime: fixed ? ("static" as const) : 0,
});

export const NEVER_WAKE = { "Roost-Wake": "never" };
type Headers = Record<string, string>;

/** For routes whose types the caller knows. */
const get = call as <T>(
  method: "get",
  route: string,
  values: unknown,
  options: { headers?: Headers },
) => Promise<T>;

/** Where asking again would undo a stop, this gives what was last heard. */
function asking<T>(queryKey: unknown[], ask: (headers?: Headers) => Promise<T>, options: Options) {
  async function queryFn() {
    const known = queries.getQueryData<T>(queryKey);
    if (!(known && options.wakes)) return ask();
    if (!(await runs(options.wakes))) return known; // spares the browser's log a refusal
    return ask(NEVER_WAKE).catch((error) =>
      hasCode(error, "sandbox_asleep") ? known : Promise.reject(error),
    );
  }
  return { queryKey, queryFn, ...translated(options) };
}

export async function runs(sandbox: string): Promise<boolean> {
  return (await call("get", "/sandboxes/{sandbox}", { sandbox })).started_at !== null;
}

export function useGet<R extends Route<"get">>(route: R, values: Arguments<"get", R>, options: Options = {}) {
  const ask = (headers?: Headers) => get<Answer<"get", R>>("get", route, values, { headers });
  return useQuery(asking([route, values], ask, options));
}

type Page<R> = { items: Item<R>[]; next_cursor: string | null };

function page<R>(route: string, values: unknown, cursor: string | null, headers?: Headers) {
  return get<Page<R>>("get", route, { ...(values as object), cursor }, { headers: headers });
}

export function allOf<R extends Route<"get">>(route: R, values: Arguments<"get", R>, options: Options = {}) {
  async function ask(headers?: Headers) {
    let last = await page<R>(route, values, null, headers);
    const { items } = last;
    while (last.next_cursor) {
      last = await page<R>(route, values, last.next_cursor, options.wakes ? NEVER_WAKE : undefined);
      items.push(...last.items);
    }
    return items;
  }
  return asking([route, values, "all"], ask, options);
}

/** A list with all its pages. */
export function useAll<R extends Route<"get">>(route: R, values: Arguments<"get", R>, options: Options = {}) {
  return useQuery(allOf(route, values, options));
}

/** A list that may be long. `<More>` asks for its next page. */
export function usePages<R extends Route<"get">>(
  route: R,
  values: Arguments<"get", R>,
  options: Options = {},
) {
  const query = useInfiniteQuery({
    queryKey: [route, values, "pages"],
    queryFn: ({ pageParam }) => page<R>(route, values, pageParam),
    initialPageParam: null as string | null,
    getNextPageParam: (last) => last.next_cursor,
    ...translated(options),
  });
  const data = useMemo(() => query.data?.pages.flatMap((each) => each.items), [query.data]);
  return { ...query, data };
}

/** Ask again for what is on the screen: all of it, or the routes that fit. */
export function refresh(routes = /./): Promise<void> {
  const predicate = (query: Query) => routes.test(query.queryKey[0] as string);
  return queries.invalidateQueries({ predicate });
}
