// One call of the API: its request, and whether it may be sent again.

import { APIError, NetworkError, type ThreadkeepError } from "./errors.ts";

export interface Route {
  method: string;
  path: string;
  query?: string[];
  /** The header for each field that is one. */
  headers?: Record<string, string>;
  body?: "json" | "bytes";
  /** The name of the file in a multipart body. */
  file?: string;
  /** True for a POST that changes nothing. */
  reads?: boolean;
}

export interface CallOptions {
  signal?: AbortSignal;
}

export interface Call extends CallOptions {
  route: Route;
  path: string[];
  fields?: object;
  content?: BodyInit;
}

/** The fields that let the server know a repeat. */
interface Marks {
  externalId?: string;
  ifRevision?: number | null;
  toolResults?: unknown[];
  messages?: Marks[];
  attributes?: Marks[];
}

/** Gives the messages of an append ids, with which the server stores a repeat once. */
export function withExternalIds(call: Call): Call {
  const { messages } = (call.fields ?? {}) as Marks;
  if (call.route.path !== "/v1/chats/{id}/messages" || !Array.isArray(messages)) return call;
  // A page that is not served over HTTPS has no randomUUID.
  const newId = (): string => Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("");
  return { ...call, fields: { ...call.fields, messages: messages.map((message) => ({ ...message, externalId: message.externalId ?? newId() })) } };
}

export function requestOf({ route, path, fields, content }: Call, server: string, key: string): [string, RequestInit] {
  if (path.some((value) => !value || value === "." || value === "..")) {
    throw new TypeError(`${route.path} cannot take ${JSON.stringify(path)}: an empty id, . or .. would name another route`);
  }
  if (fields && "stream" in fields && fields.stream) throw new TypeError("a method has one kind of reply, so it takes no stream field: use streamTurn");
  const values = [...path];
  const url = new URL(server + route.path.replace(/{\w+}/g, () => encodeURIComponent(values.shift() ?? "")));
  const headers = new Headers({ Authorization: `Bearer ${key}` });
  const rest: [string, unknown][] = [];
  for (const [name, value] of Object.entries(fields ?? {}) as [string, unknown][]) {
    const header = route.headers?.[name];
    if (route.query?.includes(name)) [value ?? []].flat().forEach((one) => url.searchParams.append(name, String(one)));
    else if (header && value != null) headers.set(header, String(value));
    else if (!header && value !== undefined) rest.push([name, value]);
  }

  let body = content;
  if (route.body === "json") {
    headers.set("Content-Type", "application/json");
    body = JSON.stringify(Object.fromEntries(rest));
  } else if (route.file) {
    body = new FormData();
    for (const [name, value] of rest) body.append(name, String(value));
    body.append(route.file, content as Blob);
  } else if (rest.length > 0) {
    // Dropping a misspelt filter would widen a list.
    throw new TypeError(`${route.method} ${route.path} has no field ${rest.map(([name]) => name).join(", ")}`);
  } else if (route.body) {
    headers.set("Content-Type", "application/octet-stream");
  }
  return [url.href, { method: route.method, headers, body, ...(body instanceof ReadableStream && { duplex: "half" }) }];
}

/** Reports whether the server cannot have acted on the request. */
export function notBegun(error: ThreadkeepError): boolean {
  // Node says why a fetch failed, and a browser does not.
  const failure = error.cause as { cause?: { code?: string } } | undefined;
  return error instanceof APIError ? error.code === "RATE_LIMITED" : failure?.cause?.code === "ECONNREFUSED";
}

export function mayRepeat(call: Call, error: ThreadkeepError): boolean {
  const passing =
    error instanceof APIError
      ? ["UNAVAILABLE", "OVERLOADED"].includes(error.code) || (!error.code && [502, 503, 504].includes(error.status))
      : error instanceof NetworkError;
  // A stream of content cannot be read twice.
  return call.content === undefined && (notBegun(error) || (passing && isSafeToRepeat(call)));
}

function isSafeToRepeat({ route, fields = {} }: Call): boolean {
  const { externalId, ifRevision, toolResults, messages, attributes } = fields as Marks;
  if (route.reads || ["GET", "PUT", "DELETE"].includes(route.method)) return true;
  // A repeat would be refused for the revision that the first attempt made.
  if (ifRevision != null || messages?.some((message) => message.ifRevision != null)) return false;
  if (route.method === "PATCH") return true;
  return (attributes?.length ? attributes : messages)?.every((message) => message.externalId) ?? Boolean(externalId ?? toolResults?.length);
}
