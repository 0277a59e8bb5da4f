// Reads a list of {format, messages}, and prints for each what the AI SDK finds wrong, or an empty string.

import { json } from "node:stream/consumers";

import { convertToModelMessages, modelMessageSchema, validateUIMessages } from "ai";

async function fault({ messages }: { messages: unknown }): Promise<string> {
  try {
    const converted = await convertToModelMessages(await validateUIMessages({ messages }));
    converted.forEach((message) => modelMessageSchema.parse(message));
    return "";
  } catch (error) {
    return String(error);
  }
}

const histories = (await json(process.stdin)) as { messages: unknown }[];
console.log(JSON.stringify(await Promise.all(histories.map(fault))));
