// Sending a message and showing the reply. What streams in is a preview: when a
// turn ends, however it ends, the stored messages replace it.

import { fetchPage, fieldsOf, jsonLines, request } from "./net.js";
import { $, element, enhance, keepingInView, on, toast, updateFrom } from "./page.js";
import { inspect, startInspector } from "./inspector.js";

const watchEvery = 1000;

const composer = $("#composer");
const entries = $("#entries");
const transcript = $("#transcript");
const input = composer?.elements.message;
const chatUrl = () => `/console/chats/${composer.elements.chat.value}`;

let busy = false;
// Set while a turn is on its way to the server, where there is nothing to stop yet.
let starting = null;
// The same text is sent again under the same id, so a retry cannot store it twice.
let attempt = {};

function attemptFor(text) {
  if (attempt.text !== text) attempt = { text, id: `console-${crypto.getRandomValues(new Uint32Array(3)).join("-")}` };
  return attempt.id;
}

function setBusy(value) {
  busy = value;
  if ($("#send:focus, #stop:focus")) input.focus();
  $("#send").hidden = value;
  $("#stop").hidden = !value;
}

function setProblem(message) {
  $(".problem", composer).hidden = !message;
  $(".problem span", composer).textContent = message;
}

function fitInput() {
  input.style.height = "auto";
  input.style.height = `${input.scrollHeight}px`;
}

function setInput(text) {
  input.value = text;
  fitInput();
}

const addPending = (template) => entries.appendChild($(template).content.firstElementChild.cloneNode(true));
const dropPending = () => entries.querySelectorAll(".pending").forEach((entry) => entry.remove());

/** Follows the end of the chat, unless the reader has scrolled away from it. */
const atReadersPace = (change) => keepingInView(transcript.scrollTop < -24 && entries.firstElementChild, change);

function showUpdate(reply, { html, text, tool }) {
  const prose = $(".prose", reply);
  if (html) {
    prose.innerHTML = html;
    enhance(reply);
  }
  if (text) {
    const blocks = prose.querySelectorAll("p, li, td, pre code");
    (blocks[blocks.length - 1] ?? prose).append(text);
  }
  if (tool) {
    const chips = $(".chips", reply);
    const chip =
      [...chips.children].find(({ dataset }) => dataset.call === tool.callId) ??
      chips.appendChild(element("li", { className: "chip", textContent: tool.name }));
    Object.assign(chip.dataset, { call: tool.callId, status: tool.status });
  }
}

/** Shows the chat as it is stored, and reports whether a turn is still running. */
async function showStored() {
  const page = await fetchPage(chatUrl());
  const stored = enhance(document.adoptNode($("#entries", page)));
  const running = "busy" in stored.dataset;
  const first = $(".entry", stored);
  atReadersPace(() => {
    // Older messages stay only if they join up with the latest page.
    const joint = first && document.getElementById(first.id);
    if (joint) {
      $("[data-more]", stored)?.remove();
      while (joint.nextSibling) joint.nextSibling.remove();
      joint.replaceWith(...stored.children);
    } else {
      entries.replaceChildren(...stored.children);
    }
    if (running) addPending("#pending-reply");
  });
  updateFrom(page);
  return running;
}

/** Waits for the end of the turn, which may have been started elsewhere or before a reload. */
async function watchUntilIdle() {
  for (;;) {
    try {
      if (!(await showStored())) break;
    } catch (error) {
      toast(error.message);
      if (error.status < 429) {
        dropPending();
        break;
      }
    }
    await new Promise((resolve) => setTimeout(resolve, watchEvery));
  }
  setBusy(false);
  $("#announcer").textContent = entries.lastElementChild?.innerText ?? "";
  inspect();
}

async function runTurn(fields) {
  const text = fields.get("message");
  setBusy(true);
  setProblem("");
  const welcome = $(".welcome");
  if (welcome) welcome.hidden = true;
  $(".notice")?.remove();
  if (text) {
    fields.set("attempt", attemptFor(text));
    $("p", addPending("#pending-message")).textContent = text;
    setInput("");
  }
  const reply = addPending("#pending-reply");
  transcript.scrollTop = 0;

  starting = {};
  let failure;
  try {
    for await (const update of jsonLines(await request(composer.action, fields))) {
      if (update.chatId) begin(update.chatId);
      failure = update.error;
      atReadersPace(() => showUpdate(reply, update));
    }
  } catch (error) {
    failure = error.message;
  }

  if (starting) {
    // Nothing is known to be stored, so the text goes back to where it was typed.
    starting = null;
    dropPending();
    if (welcome) welcome.hidden = false;
    setBusy(false);
    if (!text) return toast(failure);
    setInput([text, input.value].filter(Boolean).join("\n\n"));
    return setProblem(failure ?? "The server closed the connection.");
  }
  await watchUntilIdle();
  if (failure && !entries.lastElementChild?.matches(".failure, .assistant")) toast(failure);
}

function begin(chatId) {
  const { stopWanted } = starting;
  starting = null;
  attempt = {};
  composer.elements.chat.value = chatId;
  history.replaceState(null, "", chatUrl());
  if (stopWanted) stop();
}

function stop() {
  if (starting) starting.stopWanted = true;
  else request(`${chatUrl()}/stop`, new URLSearchParams()).catch((error) => toast(error.message));
}

export function startChat() {
  on("submit", "[data-turn]", (form, event) => {
    event.preventDefault();
    if (busy || (form === composer && !input.value.trim())) return;
    runTurn(fieldsOf(form, event.submitter));
  });
  on("click", "[data-ask]", (button) => {
    setInput(button.textContent);
    composer.requestSubmit();
  });
  on("click", "#stop", stop);

  // On a phone, Enter is the only way to a new line, and the keyboard would cover the chat.
  const hasKeyboard = !matchMedia("(pointer: coarse)").matches;
  input.addEventListener("input", fitInput);
  input.addEventListener("keydown", (event) => {
    if (event.isComposing) return;
    if (event.key === "Escape" && busy) stop();
    if (event.key === "Enter" && !event.shiftKey && hasKeyboard) {
      event.preventDefault();
      composer.requestSubmit();
    }
  });

  const found = $(".found");
  found?.scrollIntoView({ block: found.offsetHeight > transcript.offsetHeight ? "start" : "center" });
  (found ?? (hasKeyboard ? input : null))?.focus({ preventScroll: true });
  startInspector();
  if ("busy" in entries.dataset && !found) {
    setBusy(true);
    watchUntilIdle();
  }
}
