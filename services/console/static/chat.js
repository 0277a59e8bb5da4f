// Running a turn, and following what others do in the chat. What streams in is a preview:
// when a turn ends, however it ends, the stored messages replace it.

import { fetchPage, fieldsOf, jsonLines, request } from "./net.js";
import { $, enhance, on, swap, toast, updateFrom } from "./page.js";
import { composer, hasKeyboard, input, setChat, setInput, startComposer, uploaded } from "./composer.js";
import { addPending, atReadersPace, dropPending, entries, pendingReply, showFound, showLatest, showUpdate, transcript } from "./transcript.js";
import { inspect, startInspector } from "./inspector.js";

const reconnectAfter = 2000;
// Other chats have no events here, so their list is asked for.
const sidebarEvery = 15000;

function chatUrl(page = "", parameters = {}) {
  const user = "shared" in entries.dataset ? { user: composer.elements.user.value } : {};
  return `/console/chats/${composer.elements.chat.value}${page}?${new URLSearchParams({ ...user, ...parameters })}`.replace(/\?$/, "");
}

// busy is true during anyone's turn, and own during this page's.
let busy = false;
let own = false;
// Set while a turn is on its way to the server, where there is nothing to stop yet.
let starting = null;
// The same text is sent again under the same id, so a retry cannot store it twice.
let attempt = {};

function attemptFor(text) {
  if (attempt.text !== text) attempt = { text, id: `console-${crypto.getRandomValues(new Uint32Array(3)).join("-")}` };
  return attempt.id;
}

function setBusy(value) {
  if (busy && !value) {
    $("#announcer").textContent = entries.lastElementChild?.innerText ?? "";
    inspect();
  }
  busy = value;
  if ($("#send:focus, #stop:focus")) input.focus();
  $("#send").hidden = value;
  $("#stop").hidden = !value;
}

function setProblem(message) {
  $(".problem", composer).hidden = !message;
  $(".problem span", composer).textContent = message;
}

let showing = Promise.resolve();
let waiting = false;

/** Shows the chat as it is stored. Many calls at once cost two loads. */
function showStored() {
  if (waiting) return showing;
  waiting = true;
  return (showing = showing.then(async () => {
    waiting = false;
    try {
      const page = await fetchPage(chatUrl());
      if (own) return;
      const stored = enhance(document.adoptNode($("#entries", page)));
      // A reader in the middle of a long chat stays there.
      if (!$("[data-more=newer]")) atReadersPace(() => showLatest(stored));
      composer.hidden = $("#composer", page).hidden;
      updateFrom(page);
      setBusy("busy" in stored.dataset);
      // A turn's lease ends a moment after its last event, or never if its replica has died.
      if (busy) setTimeout(showStored, $(".pending .prose:empty") ? 500 : reconnectAfter);
    } catch (error) {
      // If this page has deleted the chat, it is on its way to another.
      if (error.status !== 404) toast(error.message);
      else if (!$("#delete [aria-busy]")) location.reload();
    }
  }));
}

/** Renews one message, which may be far above the latest page. */
async function showAgain(seq) {
  const page = $(`#m${seq}`) && (await fetchPage(chatUrl("", { at: seq })));
  const [shown, fresh] = [document, page].map((of) => of?.getElementById(`m${seq}`));
  if (shown && shown.dataset.version !== fresh?.dataset.version) atReadersPace(() => swap(shown.id, page));
}

let following;

/** Follows the chat while the page is in view. A browser has only a few connections for all its tabs. */
async function follow() {
  following?.abort();
  if (document.hidden || !composer.elements.chat.value) return;
  const { signal } = (following = new AbortController());
  try {
    const updates = jsonLines(await request(chatUrl("/events", { after: entries.dataset.head }), undefined, signal));
    showStored();
    for await (const update of updates) {
      if (update.seq) await showAgain(update.seq);
      if (own) continue;
      if (update.chatId) dropPending();
      if (update.chatId || update.changed) showStored();
      else if (Object.keys(update).length > 0 && !$("[data-more=newer]")) atReadersPace(() => showUpdate(update));
    }
  } catch {
    // It is tried again, and loading the chat reports what is wrong.
  }
  setTimeout(() => signal.aborted || follow(), reconnectAfter);
}

/**
 * @param {URLSearchParams} fields
 * @param {Element | null} replaced is the message that the turn gives another version of.
 */
async function runTurn(fields, replaced) {
  const text = fields.get("message");
  const wasBusy = busy;
  own = true;
  setBusy(true);
  setProblem("");
  const leaving = [$(".welcome")].filter(Boolean);
  for (let entry = replaced; entry; entry = entry.nextElementSibling) leaving.push(entry);
  for (const entry of leaving) entry.hidden = true;
  if (!$("#notice[data-poll]")) $("#notice")?.remove();
  dropPending();
  if (text !== null) {
    fields.set("attempt", attemptFor(`${fields.get("edit")} ${fields.getAll("file")} ${text}`));
    $("p", addPending("#pending-message")).textContent = text || "…";
    if (!replaced) setInput("");
  }
  pendingReply();
  transcript.scrollTop = 0;
  input.focus({ preventScroll: true });

  starting = {};
  let failure;
  try {
    for await (const update of jsonLines(await request(composer.action, fields))) {
      if (update.chatId) begin(update.chatId, fields);
      failure = update.error;
      atReadersPace(() => showUpdate(update));
    }
  } catch (error) {
    failure = error.message;
  }
  own = false;

  if (starting) {
    // Nothing is known to be stored, so the text goes back to where it was typed.
    starting = null;
    dropPending();
    for (const entry of leaving) entry.hidden = false;
    setBusy(wasBusy);
    if (wasBusy) showStored();
    if (text === null || replaced) return toast(failure);
    setInput([text, input.value].filter(Boolean).join("\n\n"));
    return setProblem(failure ?? "The server closed the connection.");
  }
  $("[data-more=newer]")?.remove();
  await showStored();
  if (!following) follow();
  if (failure && !entries.lastElementChild?.matches(".failure, .assistant")) toast(failure);
}

function begin(chatId, fields) {
  for (const id of fields.getAll("file")) $(`#attached [value="${id}"]`)?.closest("li").remove();
  const { stopWanted } = starting;
  starting = null;
  attempt = {};
  setChat(chatId);
  history.replaceState(null, "", chatUrl());
  if (stopWanted) stop();
}

function stop() {
  if (starting) starting.stopWanted = true;
  else request(chatUrl("/stop"), new URLSearchParams()).catch((error) => toast(error.message));
}

function toggleEditor(entry) {
  const editor = $(".editor", entry);
  editor.hidden = !editor.hidden;
  $(editor.hidden ? "footer [data-edit]" : "textarea", entry).focus();
}

export function startChat() {
  startComposer();
  on("submit", "[data-turn]", async (form, event) => {
    event.preventDefault();
    if (!(await uploaded()) || own || (form === composer && !input.value.trim() && !$("#attached input"))) return;
    const fields = fieldsOf(form, event.submitter);
    for (const name of ["chat", "agent", "user"]) fields.set(name, composer.elements[name].value);
    runTurn(fields, fields.has("retry") ? null : form.closest(".entry"));
  });
  on("click", "[data-ask]", (button) => {
    setInput(button.textContent);
    composer.requestSubmit();
  });
  on("click", "#stop", stop);
  on("click", "[data-edit]", (button) => toggleEditor(button.closest(".entry")));
  // It runs before the inspector's own, which closes that.
  addEventListener("keydown", (event) => {
    if (event.key !== "Escape" || event.isComposing || $("dialog[open], :popover-open, #inspector:focus-within, .drawer-open")) return;
    if (event.target.closest(".editor")) toggleEditor(event.target.closest(".entry"));
    else if (busy && !composer.hidden) stop();
  }, { capture: true });

  const found = $(".found");
  if (found) showFound(found);
  (found ?? (hasKeyboard ? input : null))?.focus({ preventScroll: true });
  startInspector();
  setBusy("busy" in entries.dataset);
  document.addEventListener("visibilitychange", follow);
  follow();
  setInterval(() => document.hidden || fetchPage(location.href).then(updateFrom, () => {}), sidebarEvery);
}
