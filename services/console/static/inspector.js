// The inspector beside a chat. Only a tenant key's page has one.

import { fetchPage } from "./net.js";
import { $, element, enhance, on } from "./page.js";

const panel = $("#inspector");
const docked = matchMedia("(width > 72rem)");
let opener;
let latestLoad;

/** Shows a reply's prompt, or the latest reply's, if the inspector is open. */
export async function inspect(replyId = "") {
  if (!panel || panel.hidden) return;
  const { chat, user } = $("#composer").elements;
  const note = (className, textContent) => $("#inspection").replaceChildren(element("p", { className, textContent }));
  if (!chat.value) return note("muted", "Send a message to see how its prompt is made up.");
  if (!$("#inspection section")) note("muted loading", "Loading…");
  const load = (latestLoad = fetchPage(`/console/chats/${chat.value}/inspector?${new URLSearchParams({ reply: replyId, user: user.value })}`));
  try {
    const page = await load;
    if (load === latestLoad) $("#inspection").replaceWith(enhance(document.adoptNode($("#inspection", page))));
  } catch (error) {
    note("problem", error.message);
  }
}

function setOpen(open, replyId) {
  panel.hidden = !open;
  sessionStorage.setItem("inspector", open);
  if (open) {
    opener = document.activeElement;
    panel.focus();
    inspect(replyId);
  } else {
    opener?.focus();
  }
}

export function startInspector() {
  if (!panel) return;
  on("click", "[data-inspect]", ({ dataset }) => setOpen(panel.hidden || dataset.inspect !== "", dataset.inspect));
  addEventListener("keydown", (event) => {
    if (event.key === "." && (event.ctrlKey || event.metaKey)) {
      event.preventDefault();
      setOpen(panel.hidden);
    } else if (event.key === "Escape" && panel.matches(":focus-within")) {
      setOpen(false);
    }
  });
  // Where it would cover the chat, it does not follow the reader to the next one.
  panel.hidden = !(docked.matches && sessionStorage.getItem("inspector") === "true");
  inspect();
}
