// Requests to the console's own pages. All HTML comes from the server, which escapes and sanitises it.

/** Fetches an address. A failure is thrown as an Error whose message is fit to show. */
export async function request(url, body, signal) {
  let response;
  try {
    response = await fetch(url, { method: body ? "POST" : "GET", body, signal, headers: { "X-Requested-With": "fetch" } });
  } catch {
    throw new Error("The server cannot be reached. Check your connection.");
  }
  if (response.status === 401) location.assign(`/console/sign-in?next=${encodeURIComponent(location.pathname + location.search)}`);
  if (!response.ok) {
    const ours = response.headers.get("Content-Type")?.startsWith("text/plain");
    const error = new Error(ours ? await response.text() : `The server answered with status ${response.status}.`);
    throw Object.assign(error, { status: response.status });
  }
  return response;
}

export async function fetchPage(url, signal) {
  const response = await request(url, undefined, signal);
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

export const fieldsOf = (form, submitter) => new URLSearchParams(new FormData(form, submitter));

/** Yields the objects of a response in JSON lines, as they arrive. */
export async function* jsonLines(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (unfinished + chunk.value).split("\n");
    unfinished = lines.pop();
    for (const line of lines) yield JSON.parse(line);
  }
}
