import { type Call, mayRepeat, notBegun, requestOf, withExternalIds } from "./call.ts";
import { APIError, errorOf, NetworkError, NotFoundError, TurnError } from "./errors.ts";
import { readEvents } from "./events.ts";
import type { ChatEvent, TurnEvent } from "./types.ts";

export interface Settings {
  /** THREADKEEP_URL by default. */
  url?: string;
  /** THREADKEEP_API_KEY by default. In a browser, use only a key that is bound to its user. */
  apiKey?: string;
  maxRetries?: number;
  fetch?: typeof fetch;
}

const [firstDelayMs, longestDelayMs, longestRetryAfterMs] = [250, 8_000, 60_000];

/** Sends calls, for the generated methods. */
export class Transport {
  readonly #url: string;
  readonly #key: string;
  readonly #maxRetries: number;
  readonly #fetch: typeof fetch;

  constructor(settings: Settings = {}) {
    this.#url = setting(settings.url, "THREADKEEP_URL").replace(/\/+$/, "");
    this.#key = setting(settings.apiKey, "THREADKEEP_API_KEY");
    this.#maxRetries = settings.maxRetries ?? 3;
    // A browser's fetch refuses to be called as another object's method.
    this.#fetch = (...request) => (settings.fetch ?? fetch)(...request);
  }

  protected async json<Reply>(call: Call): Promise<Reply> {
    const text = await this.#send(withExternalIds(call), (response) => response.text());
    return (text ? JSON.parse(text) : undefined) as Reply;
  }

  protected bytes(call: Call): Promise<Response> {
    return this.#send(call, (response) => response);
  }

  protected async *items<Item>(call: Call): AsyncGenerator<Item> {
    for (let { fields } = call; ; ) {
      const page = await this.json<{ items: Item[]; nextCursor: string | null }>({ ...call, fields });
      yield* page.items;
      if (!page.nextCursor) return;
      fields = { ...fields, cursor: page.nextCursor };
    }
  }

  protected async *events<Event>(call: Call): AsyncGenerator<Event> {
    try {
      yield* (call.route.query?.includes("lastEventId") ? this.#follow(call) : this.#turn(call)) as AsyncGenerator<Event>;
    } catch (error) {
      call.signal?.throwIfAborted();
      throw error;
    }
  }

  async *#turn(call: Call): AsyncGenerator<TurnEvent> {
    let chatId: string | undefined;
    for await (const { data } of readEvents(await this.bytes(call))) {
      const event = JSON.parse(data) as TurnEvent;
      chatId ??= event.chatId;
      if (event.type === "error") throw new TurnError(200, { code: event.code, detail: event.error, chatId });
      yield event;
      if (event.type === "done") return;
    }
    throw new NetworkError("the stream ended before the turn did");
  }

  async *#follow(call: Call): AsyncGenerator<ChatEvent> {
    // A stream that has begun reconnects for as long as it takes.
    let [fields, maxRetries, failures] = [call.fields, this.#maxRetries, 0];
    for (;;) {
      const response = await this.#send({ ...call, fields }, (response) => response, maxRetries);
      try {
        for await (const { id, data } of readEvents(response)) {
          if (id) [fields, maxRetries, failures] = [{ ...fields, lastEventId: id }, Infinity, 0];
          // An error without an id ends the stream. If its cause lasts, reconnecting throws it with its status.
          if (id && data) yield JSON.parse(data) as ChatEvent;
        }
      } catch (error) {
        if (!(error instanceof NetworkError)) throw error;
      }
      await sleep(delayMs(failures++), call.signal);
    }
  }

  async #send<Reply>(call: Call, read: (response: Response) => Reply | Promise<Reply>, maxRetries = this.#maxRetries): Promise<Reply> {
    const [url, request] = requestOf(call, this.#url, this.#key);
    for (let failures = 0, mayBeDone = false; ; failures++) {
      let error: APIError | NetworkError;
      try {
        const response = await this.#fetch(url, { ...request, signal: call.signal });
        if (response.ok) return await read(response);
        error = await errorOf(response);
      } catch (cause) {
        call.signal?.throwIfAborted();
        error = new NetworkError(`${request.method} ${call.route.path} failed: ${String(cause)}`, { cause });
      }
      // An earlier attempt at this delete went through.
      if (mayBeDone && request.method === "DELETE" && error instanceof NotFoundError) return read(new Response());
      const askedMs = error instanceof APIError ? error.retryAfter * 1000 : 0;
      if (failures >= maxRetries || askedMs > longestRetryAfterMs || !mayRepeat(call, error)) throw error;
      mayBeDone ||= !notBegun(error);
      await sleep(Math.max(askedMs, delayMs(failures)), call.signal);
    }
  }
}

function setting(given: string | undefined, variable: string): string {
  // An empty key must not fall back on the environment's, which may reach more.
  const value = given ?? (globalThis as { process?: { env: Record<string, string | undefined> } }).process?.env[variable];
  if (!value) throw new TypeError(`pass the server's url and an apiKey, or set ${variable}`);
  return value;
}

function delayMs(failures: number): number {
  return Math.min(firstDelayMs * 2 ** failures, longestDelayMs) * (0.5 + Math.random() / 2);
}

async function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  signal?.throwIfAborted();
  await new Promise<void>((resolve) => {
    const wake = (): void => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", wake);
      resolve();
    };
    const timer = setTimeout(wake, ms);
    signal?.addEventListener("abort", wake);
  });
  signal?.throwIfAborted();
}
