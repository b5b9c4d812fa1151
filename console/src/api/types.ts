/** Names for the types that `npm run types` generates from the OpenAPI document. */

import type { components, paths } from "./schema";

export type Schemas = components["schemas"];

type Routes = { [P in keyof paths as P extends `/api/v1${infer Rest}` ? Rest : never]: paths[P] };
export type Method = "get" | "post" | "put" | "patch" | "delete";
export type Route<M extends Method> = {
  [R in keyof Routes]: Routes[R][M] extends { responses: object } ? R : never;
}[keyof Routes];

type Operation<M extends Method, R> = R extends keyof Routes ? Routes[R][M] : never;
type Part<T, K> = K extends keyof T
  ? [NonNullable<T[K]>] extends [never]
    ? unknown
    : NonNullable<T[K]>
  : never;
type Json<T> = T extends { content: { "application/json": infer J } } ? J : never;

type Given<O> = Part<Part<O, "parameters">, "path"> &
  Part<Part<O, "parameters">, "query"> & { body?: Json<Part<O, "requestBody">> | Blob };

/** The parameters of the path and of the query side by side, and the body. */
export type Arguments<M extends Method, R> = R extends keyof Table[M] ? Table[M][R] : never;

// Worked out for each route beforehand. For a route not yet known, TypeScript would try all combinations of parts.
type Table = { [M in Method]: { [R in Route<M>]: Given<Routes[R][M]> } };

export type Answer<M extends Method, R> =
  Operation<M, R> extends { responses: infer All } ? Json<All[keyof All & (200 | 201 | 202)]> : never;

export type Item<R> = Answer<"get", R> extends { items: (infer I)[] } ? I : never;
export type Event = Item<"/workspaces/{workspace}/events">;
export type Workspace = Schemas["Workspace"];
