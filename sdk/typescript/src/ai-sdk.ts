// Chat persistence and memory for the AI SDK.

import { convertToModelMessages, dynamicTool, generateId, jsonSchema, type ModelMessage, type ToolSet, type UIMessage } from "ai";
import type { Chat, CreateChat, Message, Threadkeep } from "./index.ts";

const [pageSize, appendSize, queryChars] = [200, 500, 16_000];

/** An edit keeps its message's id in `useChat`, so its externalId has this before the id. */
const versionPrefix = /^version-[0-9a-f]{16}:/;
/** The id in `useChat` of a message that has no externalId, such as a turn's reply. */
const ownId = /^message-[0-9a-f-]{36}/;

/** Opens the chat with that `externalId`, which is usually the `id` of `useChat`, creating it if need be. */
export async function openChat<UI extends UIMessage = UIMessage>(client: Threadkeep, chat: CreateChat & { externalId: string }): Promise<StoredChat<UI>> {
  return new StoredChat(client, await client.createChat(chat));
}

/** A message as `useChat` has it, and the stored messages that it stands for. A turn's reply may be several. */
interface Entry<UI> {
  message: UI;
  first: Message;
  parentSeq: number;
  lastSeq: number;
}

export class StoredChat<UI extends UIMessage = UIMessage> {
  readonly id: string;
  readonly #client: Threadkeep;
  readonly #owner: { agentId: string; userId: string };

  constructor(client: Threadkeep, { id, agentId, userId }: Chat) {
    this.id = id;
    this.#client = client;
    this.#owner = { agentId, userId };
  }

  /** Returns the current branch, for the `messages` of `useChat`. It leaves out system messages, which are not for a browser. */
  async load(): Promise<UI[]> {
    const messages = await collect(this.#client.iterFormattedMessages(this.id, { format: "ai-sdk", order: "asc", limit: pageSize }));
    // A message that was edited through the API has its externalId as its id.
    return (messages as unknown as UI[]).filter(isShown).map((message) => ({ ...message, id: message.id?.replace(versionPrefix, "") }));
  }

  /**
   * Stores what is new or changed in the list of `useChat`. An edit or a regenerated reply starts a branch.
   * The list of a stale tab, which lacks messages or their later edits, takes nothing away.
   */
  async save(list: UI[]): Promise<void> {
    const messages = list.filter((message) => isShown(message) && message.parts.length > 0);
    if (messages.some(({ id }) => !id)) throw new TypeError("every message needs an id: pass generateMessageId, or use persistence()");
    const { entries, taken } = await this.#readBranchOf(messages);

    let [start, parentSeq]: [number, number | undefined] = [0, undefined];
    for (const [place, message] of messages.entries()) {
      const entry = entries.get(message.id);
      if (!entry) continue;
      const edited = !isSame(entry.message.parts, message.parts) && !isOutdated(message, entry, entries.has(messages[place + 1]?.id));
      const externalId = entry.first.externalId;
      if (edited && (message.role === "user" || !externalId || entry.first.seq !== entry.lastSeq)) {
        [start, parentSeq] = [place, entry.parentSeq];
        break;
      }
      // A reply changes in place, as when its tool is approved or has run.
      if (edited) await this.#append([message], [externalId ?? ""]);
      // A new reply at the end of the list is an alternative to any stored one. Other messages go to the end of the chat.
      const isAnswered = place === messages.length - 2 && messages[place + 1].role === "assistant";
      [start, parentSeq] = [place + 1, isAnswered ? entry.lastSeq : undefined];
    }

    // One with our own id that is not stored has been deleted, and must not come back.
    const added = messages.slice(start).filter(({ id }) => entries.has(id) || !ownId.test(id));
    const externalIds = added.map(async (message) => (taken.has(message.id) || entries.has(message.id) ? versionId(message, parentSeq) : message.id));
    await this.#append(added, await Promise.all(externalIds), parentSeq);
  }

  /** Returns the options of `toUIMessageStream` that store the reply to these messages. */
  persistence(messages: UI[]): { originalMessages: UI[]; generateMessageId: () => string; onEnd: (end: { messages: UI[] }) => Promise<void> } {
    return { originalMessages: messages, generateMessageId: generateId, onEnd: (end) => this.save(end.messages) };
  }

  /** Converts the messages for a model, with the memory block before the user's last words. */
  async prompt(messages: UI[], options?: Parameters<typeof convertToModelMessages>[1]): Promise<ModelMessage[]> {
    const asked = messages.findLast(({ role }) => role === "user");
    const query = asked && textOf(asked).slice(0, queryChars);
    const { text } = await this.#client.getMemoryContext({ ...this.#owner, query, exclude: { chatId: this.id } });
    const withBlock = (message: UI): UI => (text && message === asked ? { ...message, parts: [{ type: "text", text }, ...message.parts] } : message);
    return convertToModelMessages(messages.filter(isShown).map(withBlock), options);
  }

  /** Returns the memory tools, for this chat's agent and user. */
  async tools(): Promise<ToolSet> {
    const { items } = await this.#client.listTools();
    const tools = items.map(({ name, description, inputSchema }) => {
      const tool = dynamicTool({
        description,
        inputSchema: jsonSchema(inputSchema),
        execute: (input, { abortSignal: signal }) => this.#client.callTool(name, { ...this.#owner, arguments: input as Record<string, unknown> }, { signal }),
      });
      return [name, tool] as const;
    });
    return Object.fromEntries(tools);
  }

  /** Reads the branch that the messages are on, switching to it if another is current. `taken` has the ids on any branch. */
  async #readBranchOf(messages: UI[], maySwitch = true): Promise<{ entries: Map<string, Entry<UI>>; taken: Set<string> }> {
    const [shown, stored] = await Promise.all([
      this.load(),
      collect(this.#client.iterMessages(this.id, { branch: "all", view: "compact", order: "asc", limit: pageSize })),
    ]);
    const idOf = (message: Message): string => message.externalId?.replace(versionPrefix, "") ?? message.id;
    const [byId, newest] = [new Map(shown.map((message) => [message.id, message])), new Map(stored.map((message) => [idOf(message), message]))];

    const last = messages.findLast(({ id }) => newest.has(id));
    if (maySwitch && last && !byId.has(last.id) && newest.get(last.id)?.offBranch) {
      await this.#client.updateChat(this.id, { headSeq: newest.get(last.id)?.seq });
      return this.#readBranchOf(messages, false);
    }

    const entries = new Map<string, Entry<UI>>();
    let [entry, parentSeq]: [Entry<UI> | undefined, number] = [undefined, 0];
    for (const first of stored.filter(({ offBranch }) => !offBranch)) {
      const message = byId.get(idOf(first));
      if (message) entries.set(message.id, (entry = { message, first, parentSeq, lastSeq: first.seq }));
      else if (entry) entry.lastSeq = first.seq;
      parentSeq = first.seq;
    }
    return { entries, taken: new Set(newest.keys()) };
  }

  async #append(messages: UI[], externalIds: string[], parentSeq?: number): Promise<void> {
    for (let start = 0; start < messages.length; start += appendSize) {
      const { items } = await this.#client.appendFormattedMessages(this.id, {
        format: "ai-sdk",
        onConflict: "replace",
        parentSeq: start === 0 ? parentSeq : undefined,
        messages: messages.slice(start, start + appendSize) as unknown as Record<string, unknown>[],
        attributes: externalIds.slice(start, start + appendSize).map((externalId) => ({ externalId })),
      });
      // The same edit was made before, and a repeat moves no head.
      const last = items.at(-1);
      if (last?.offBranch) await this.#client.updateChat(this.id, { headSeq: last.seq });
    }
  }
}

/** A browser's list may hold anything, and a stored system message would be in every later prompt. */
function isShown({ role }: UIMessage): boolean {
  return role !== "system";
}

/** Reports whether a page has a message from before an edit. `useChat` itself changes only the end of its list, and only adds to a reply's text. */
function isOutdated(message: UIMessage, stored: Entry<UIMessage>, nextIsStored: boolean): boolean {
  return Boolean(stored.first.editedAt) && (nextIsStored || (message.role === "assistant" && !textOf(message).startsWith(textOf(stored.message))));
}

function textOf({ parts }: UIMessage): string {
  return parts.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n");
}

/** The same edit always gets the same id, so that it is stored once and stays deleted. */
async function versionId(message: UIMessage, parentSeq?: number): Promise<string> {
  const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(canonical([parentSeq, message.parts])));
  return `version-${new DataView(digest).getBigUint64(0).toString(16).padStart(16, "0")}:${message.id}`;
}

function isSame(a: unknown, b: unknown): boolean {
  return canonical(a) === canonical(b);
}

function canonical(value: unknown): string {
  return JSON.stringify(value, (_, inner: unknown) =>
    inner && typeof inner === "object" && !Array.isArray(inner) ? Object.fromEntries(Object.entries(inner).sort(([a], [b]) => (a < b ? -1 : 1))) : inner,
  );
}

async function collect<Item>(items: AsyncIterable<Item>): Promise<Item[]> {
  const all: Item[] = [];
  for await (const item of items) all.push(item);
  return all;
}
