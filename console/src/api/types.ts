/** Names for the types that `npm run types` generates from the OpenAPI document. */

import type { components, paths } from "./schema";

export type Schemas = components["schemas"];
export type Method = "get" | "post" | "put" | "patch" | "delete";

type Part<T, K> = K extends keyof T
  ? [NonNullable<T[K]>] extends [never]
    ? unknown
    : NonNullable<T[K]>
  : never;
type Json<T> = T extends { content: { "application/json": infer J } } ? J : never;

type Described<O> = O extends { parameters: infer P; responses: infer All }
  ? {
      arguments: Part<P, "path"> & Part<P, "query"> & { body?: Json<Part<O, "requestBody">> | Blob };
      answer: Json<All[keyof All & (200 | 201 | 202)]>;
    }
  : never;

type Table = {
  [M in Method]: {
    [P in keyof paths as paths[P][M] extends object
      ? P extends `/api/v1${infer R}`
        ? R
        : never
      : never]: Described<paths[P][M]>;
  };
};

export type Route<M extends Method> = keyof Table[M] & string;
/** The parameters of the path and of the query side by side, and the body. */
export type Arguments<M extends Method, R> = Table[M][R & keyof Table[M]] extends { arguments: infer A }
  ? A
  : never;
export type Answer<M extends Method, R> = Table[M][R & keyof Table[M]] extends { answer: infer A }
  ? A
  : never;

export type Item<R> = Answer<"get", R> extends { items: (infer I)[] } ? I : never;
export type Event = Item<"/workspaces/{workspace}/events">;
export type Workspace = Schemas["Workspace"];
