/** Reading from the API. A query's key is its route and its arguments. */

import { type Query, QueryClient, useInfiniteQuery, useQuery } from "@tanstack/react-query";
import { useMemo } from "react";
import { ApiError, call, reachable, token } from "./http";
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

/** What was last heard, if asking again would undo a stop. */
async function unlessStopped<T>(
  key: readonly unknown[],
  sandbox: string | undefined,
): Promise<T | undefined> {
  const known = sandbox && queries.getQueryData<T>(key);
  return known && !(await runs(sandbox)) ? known : undefined;
}

export async function runs(sandbox: string): Promise<boolean> {
  return (await call("get", "/sandboxes/{sandbox}", { sandbox })).started_at !== null;
}

export function useGet<R extends Route<"get">>(route: R, values: Arguments<"get", R>, options: Options = {}) {
  return useQuery({
    queryKey: [route, values],
    queryFn: async ({ queryKey }) =>
      (await unlessStopped<Answer<"get", R>>(queryKey, options.wakes)) ?? call("get", route, values),
    ...translated(options),
  });
}

type Page<R> = { items: Item<R>[]; next_cursor: string | null };

function page<R extends Route<"get">>(route: R, values: Arguments<"get", R>, cursor: string | null) {
  return call("get", route, { ...(values as object), cursor } as typeof values) as Promise<Page<R>>;
}

export async function everyItem<R extends Route<"get">>(route: R, values: Arguments<"get", R>) {
  const items: Item<R>[] = [];
  let cursor: string | null = null;
  do {
    const found: Page<R> = await page(route, values, cursor);
    items.push(...found.items);
    cursor = found.next_cursor;
  } while (cursor);
  return items;
}

export function allOf<R extends Route<"get">>(route: R, values: Arguments<"get", R>, options: Options = {}) {
  const queryKey = [route, values, "all"];
  const queryFn = async () =>
    (await unlessStopped<Item<R>[]>(queryKey, options.wakes)) ?? everyItem(route, values);
  return { queryKey, queryFn, ...translated(options) };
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
    queryFn: ({ pageParam }) => page(route, values, pageParam),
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
