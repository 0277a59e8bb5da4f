import { NetworkError } from "./errors.ts";

/** The server writes to a stream at least every 15 seconds. */
const longestSilenceMs = 45_000;

/** Reads server-sent events. One with an id and no data says how far a quiet stream has come. */
export async function* readEvents(response: Response): AsyncGenerator<{ id: string; data: string }> {
  const reader = (response.body ?? new Blob().stream()).pipeThrough(new TextDecoderStream()).getReader();
  const stop = (): Promise<void> => reader.cancel().catch(() => undefined);
  let [unfinished, id, data] = ["", "", ""];
  try {
    for (;;) {
      const silence = setTimeout(stop, longestSilenceMs);
      const { done, value } = await reader
        .read()
        .catch((cause: unknown) => Promise.reject(new NetworkError("the stream broke off", { cause })))
        .finally(() => clearTimeout(silence));
      if (done) return;
      const lines = value.split("\n");
      lines[0] = unfinished + lines[0];
      unfinished = lines.pop() ?? "";
      for (const line of lines) {
        if (line.startsWith("id:")) id = line.slice(3).trim();
        else if (line.startsWith("data:")) data += line.slice(5);
        else if (line.trim() === "" && (id || data)) {
          yield { id, data };
          [id, data] = ["", ""];
        }
      }
    }
  } finally {
    await stop();
  }
}
