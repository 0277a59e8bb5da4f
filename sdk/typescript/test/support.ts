import { Threadkeep } from "../src/index.ts";

export const tk = new Threadkeep();

export function newAgent(): string {
  return crypto.randomUUID();
}

export async function all<Item>(items: AsyncIterable<Item>): Promise<Item[]> {
  const read: Item[] = [];
  for await (const item of items) read.push(item);
  return read;
}
