// Talks to Threadkeep with the openai package, at the URL and with the key given, and prints what it got.

import OpenAI from "openai";
import { zodFunction, zodResponseFormat } from "openai/helpers/zod";
import { z } from "zod";

const png = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
const threadkeep = new OpenAI({ baseURL: process.argv[2], apiKey: process.argv[3] });

async function converse(): Promise<unknown[]> {
  const chat = threadkeep.chat.completions;
  let messages: OpenAI.ChatCompletionMessageParam[] = [{ role: "system", content: "Be brief." }];
  const asked = { model: "helper", user: "ines" };
  const seen: unknown[] = [(await threadkeep.models.list()).data[0]?.id];

  messages.push({ role: "user", content: "My ferret is called Quibble." });
  messages.push(...(await chat.create({ ...asked, messages })).choices.map((choice) => choice.message));

  const image = { type: "image_url", image_url: { url: `data:image/png;base64,${png}` } } as const;
  messages.push({ role: "user", content: [{ type: "text", text: "What is this?" }, image] });
  const stream = chat.stream({ ...asked, messages, stream_options: { include_usage: true } });
  messages.push(await stream.finalMessage());
  seen.push(await stream.finalContent(), String((await stream.totalUsage()).total_tokens));

  messages.push({ role: "user", content: "What is the weather?" });
  const weather = zodFunction({
    name: "weather",
    parameters: z.object({ city: z.string() }),
    function: ({ city }) => (city === "Oslo" ? "Snow" : "Sun"),
  });
  const runner = chat.runTools({ ...asked, messages, tools: [weather], stream: true });
  seen.push(await runner.finalContent());
  messages = runner.messages;

  messages.push({ role: "user", content: "Plan a trip." });
  const format = zodResponseFormat(z.object({ city: z.string(), days: z.number().int() }), "trip");
  for (const { message } of (await chat.parse({ ...asked, messages, response_format: format })).choices) {
    messages.push(message);
    seen.push([message.parsed?.city, message.parsed?.days].join(" "));
  }

  messages.push({ role: "user", content: "Fail once." });
  return [...seen, (await chat.create({ ...asked, messages })).choices[0]?.message.content];
}

async function failure(client: OpenAI, content = "Hi", fields: { model?: string; n?: number } = {}): Promise<string> {
  try {
    const messages = [{ role: "user" as const, content }];
    const chunks = [];
    for await (const chunk of await client.chat.completions.create({ model: "helper", user: "other", messages, stream: true, ...fields })) {
      chunks.push(chunk);
    }
  } catch (error) {
    if (!(error instanceof OpenAI.APIError)) {
      throw error;
    }
    return `${error.constructor.name} ${String(error.code)}`;
  }
  return "no error";
}

console.log(
  JSON.stringify([
    ...(await converse()),
    await failure(threadkeep.withOptions({ apiKey: "wrong" })),
    await failure(threadkeep, "Hi", { n: 2 }),
    await failure(threadkeep.withOptions({ defaultHeaders: { "X-Chat-Id": "chat-00000000-0000-7000-8000-000000000000" } })),
    await failure(threadkeep, "Hi", { model: "frugal" }),
    await failure(threadkeep, "Hi", { model: "frugal" }),
    await failure(threadkeep, "Break off."),
    await failure(threadkeep.withOptions({ maxRetries: 0 }), "Fail always."),
  ]),
);
