// `go test ./test/sdk` runs these tests, with a real server and a scripted model.

import assert from "node:assert/strict";
import { test } from "node:test";
import { AuthenticationError, NetworkError, NotFoundError, RateLimitError, Threadkeep, TurnError, ValidationError } from "../src/index.ts";
import { all, newAgent, tk } from "./support.ts";

type Fault = (response: Response) => Response;

/** Returns a client that reaches the real server, and whose first replies are spoilt. */
function faulty(...faults: Fault[]): Threadkeep {
  return new Threadkeep({ fetch: async (...request) => (faults.shift() ?? ((response) => response))(await fetch(...request)) });
}

const lose: Fault = () => {
  throw new TypeError("the reply was lost");
};

function refuse(status: number, code: string, wait: string): Fault {
  return () => new Response(JSON.stringify({ code }), { status, headers: { "Content-Type": "application/problem+json", "Retry-After": wait } });
}

/** Passes a stream on a byte at a time, and breaks it at the end of the first event that holds the marker. */
function cutAfter(marker: string, then?: () => Promise<void>): Fault {
  async function* bytes(response: Response): AsyncGenerator<Uint8Array> {
    let seen = "";
    for await (const piece of response.body ?? []) {
      for (const byte of piece) {
        yield Uint8Array.of(byte);
        seen += String.fromCharCode(byte);
        if (seen.includes(marker) && seen.endsWith("\n\n")) return await then?.();
      }
    }
  }
  return (response) => new Response(bytes(response) as unknown as BodyInit);
}

async function newChat(agentId = newAgent()): Promise<string> {
  return (await tk.createChat({ agentId })).id;
}

async function say(client: Threadkeep, chat: string, ...texts: string[]): Promise<void> {
  await client.appendMessages(chat, { messages: texts.map((content) => ({ role: "user", content })) });
}

async function texts(chat: string): Promise<string[]> {
  return (await all(tk.iterMessages(chat, { order: "asc", limit: 2 }))).map((message) => message.content.text);
}

test("text and ids of any kind come back through every page", async () => {
  const [chat, said] = [await newChat(), ["a", "数据\u2028", "c\n\ndata: d", "d", "e"]];
  await say(tk, chat, ...said);
  assert.deepEqual(await texts(chat), said);
  assert.equal((await tk.putAgent("a/b ?#é$&", { name: "Odd" })).id, "a/b ?#é$&");
  assert.deepEqual(await all(tk.iterUsage({ agentId: newAgent(), groupBy: ["day", "user"] })), []);
});

test("errors are typed and name the field", async () => {
  // @ts-expect-error -- the role is no role.
  const refusal = await tk.appendMessages(await newChat(), { messages: [{ role: "wizard", content: "x" }] }).catch((error: unknown) => error);
  assert.ok(refusal instanceof ValidationError && refusal.requestId);
  assert.deepEqual([refusal.code, refusal.errors[0].field], ["VALIDATION_FAILED", "messages[0].role"]);
  await assert.rejects(tk.watchChat("chat-none").next(), NotFoundError);
  await assert.rejects(new Threadkeep({ apiKey: "tk_wrong" }).getIdentity(), AuthenticationError);
});

test("a slip never reaches more than was meant", async () => {
  for (const id of ["", ".."]) await assert.rejects(tk.deleteMessage(await newChat(), id), /another route/);
  // @ts-expect-error -- the field is userId.
  await assert.rejects(tk.listChats({ user: "u-17" }), /no field user/);
  // @ts-expect-error -- a stream has its own method.
  await assert.rejects(tk.runTurn({ message: "Hello.", stream: true }), /streamTurn/);
  assert.throws(() => new Threadkeep({ apiKey: "" }), /THREADKEEP_API_KEY/);
});

test("an append whose reply is lost is stored once", async () => {
  const chat = await newChat();
  await say(faulty(lose, refuse(503, "UNAVAILABLE", "0")), chat, "same", "same");
  assert.deepEqual(await texts(chat), ["same", "same"]);
});

test("a replace of one revision is not sent again", async () => {
  const chat = await newChat();
  await tk.appendMessages(chat, { messages: [{ role: "user", content: "old", externalId: "m" }] });
  const replacing = faulty(lose).appendMessages(chat, { onConflict: "replace", messages: [{ role: "user", content: "new", externalId: "m", ifRevision: 0 }] });
  await assert.rejects(replacing, NetworkError);
  assert.deepEqual(await texts(chat), ["new"]);
});

test("a turn is sent again only with an externalId", async () => {
  const chatId = await newChat();
  await assert.rejects(faulty(lose).runTurn({ chatId, message: "One." }), NetworkError);
  await faulty(lose).runTurn({ chatId, message: "Two.", externalId: "two" });
  assert.deepEqual((await texts(chatId)).filter((text) => !text.startsWith("Reply")), ["One.", "Two."]);
});

test("a delete whose reply is lost succeeds", async () => {
  const chat = await newChat();
  await faulty(lose).deleteChat(chat);
  await assert.rejects(tk.deleteChat(chat), NotFoundError);
});

test("retries end, and never wait for a quota", async () => {
  await assert.rejects(faulty(lose, lose, lose, lose).getIdentity(), NetworkError);
  assert.ok((await faulty(refuse(429, "RATE_LIMITED", "0")).getIdentity()).tenant);
  await assert.rejects(faulty(refuse(429, "QUOTA_EXCEEDED", "7200")).getIdentity(), RateLimitError);
});

test("a streamed turn ends with done, or throws", async () => {
  const chatId = await newChat();
  const events = await all(tk.streamTurn({ chatId, message: "Hello." }));
  assert.equal(events.map((event) => event.token ?? "").join(""), events.at(-1)?.content);
  await assert.rejects(all(tk.streamTurn({ chatId, message: "Fail." })), (error) => error instanceof TurnError && error.chatId === chatId);
  await assert.rejects(all(faulty(cutAfter('"start"')).streamTurn({ chatId, message: "Hello." })), NetworkError);
});

test("live events miss nothing while the connection is down", async () => {
  const chat = await newChat();
  await say(tk, chat, "before");
  const events = faulty(cutAfter("id:", () => say(tk, chat, "one 数据", "two")), lose, cutAfter('"one')).watchChat(chat);
  for (const text of ["one 数据", "two"]) assert.equal((await events.next()).value.message.content.text, text);
  await tk.deleteChat(chat);
  await assert.rejects(events.next(), NotFoundError);
});

test("an abort ends live events", async () => {
  await assert.rejects(all(tk.watchChat(await newChat(), {}, { signal: AbortSignal.timeout(200) })), { name: "TimeoutError" });
});

test("an export streams into an import", async () => {
  const agentId = newAgent();
  await say(tk, await newChat(agentId), "a", "b");
  assert.equal((await tk.import((await tk.export({ agentId })).body ?? "")).messages.existing, 2);
});

test("an upload comes back as it was sent", async () => {
  const agentId = newAgent();
  const file = await tk.uploadFile(new File(["Hello"], "naïve.txt"), { agentId });
  assert.deepEqual([file.name, file.agentId], ["naïve.txt", agentId]);
  assert.equal(await (await tk.downloadFile(file.id)).text(), "Hello");
});
