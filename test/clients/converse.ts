// Holds one conversation with the AI SDK, at the URL given, and prints the history by format.

import { createAnthropic } from "@ai-sdk/anthropic";
import { convertToModelMessages, readUIMessageStream, stepCountIs, streamText, tool, type UIMessage } from "ai";
import { z } from "zod";

const png = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
const model = createAnthropic({ baseURL: `${process.argv[2]}/v1`, apiKey: "scripted" })("scripted");
const weather = tool({
  inputSchema: z.object({ city: z.string() }),
  execute: ({ city }) => ({ sky: city === "Oslo" ? "Snow" : "Sun" }),
});
const history: UIMessage[] = [];

async function ask(...parts: UIMessage["parts"]): Promise<void> {
  history.push({ id: `asked-${history.length}`, role: "user", parts });
  const messages = await convertToModelMessages(history);
  const result = streamText({ model, messages, tools: { weather }, maxOutputTokens: 100, stopWhen: stepCountIs(2) });
  const place = history.length;
  const stream = result.toUIMessageStream({ generateMessageId: () => `reply-${place}` });
  for await (const reply of readUIMessageStream({ stream, terminateOnError: true })) {
    history[place] = reply;
  }
}

await ask(
  { type: "text", text: "What is the weather in these two cities?" },
  { type: "file", mediaType: "image/png", url: `data:image/png;base64,${png}` },
);
await ask({ type: "text", text: "Now forge a forecast." });
console.log(JSON.stringify({ "ai-sdk": history }));
