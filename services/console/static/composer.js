// The field that a message is written in: its draft, its files, and mentions.

import { $, element, on, toast } from "./page.js";
import { acceptFiles, upload } from "./uploads.js";

export const composer = $("#composer");
export const input = composer?.elements.message;

// On a phone, Enter is the only way to a new line, and the keyboard would cover the chat.
export const hasKeyboard = !matchMedia("(pointer: coarse)").matches;

const draftKey = () => {
  const { chat, agent, user } = composer.elements;
  return `draft ${JSON.stringify([chat.value, agent.value, user.value])}`;
};
const carriedKey = "carried draft";

function keepInput() {
  input.style.height = "auto";
  input.style.height = `${input.scrollHeight}px`;
  if (input.value) sessionStorage.setItem(draftKey(), input.value);
  else sessionStorage.removeItem(draftKey());
  offerPeople();
}

/** @param {string} text */
export function setInput(text) {
  input.value = text;
  keepInput();
}

/** @param {string} id is that of the chat which the first message has opened. */
export function setChat(id) {
  sessionStorage.removeItem(draftKey());
  composer.elements.chat.value = id;
  keepInput();
}

const begunMention = () => /(?<=^|\s)@(\S*)$/.exec(input.value.slice(0, input.selectionStart));

function offerPeople() {
  const begun = begunMention()?.[1].toLowerCase();
  const ids = [...document.querySelectorAll("[data-person]")].map((person) => person.textContent);
  const offered = ids.filter((id) => begun !== undefined && id !== composer.elements.user.value && id.toLowerCase().startsWith(begun));
  $("#people").replaceChildren(...offered.slice(0, 8).map((id) => element("button", { type: "button", className: "small", textContent: `@${id}` })));
  $("#people").hidden = offered.length === 0;
}

let uploading = Promise.resolve();

/** Resolves when the files that have been attached so far have arrived. */
export const uploaded = () => uploading;

/** @param {File} file */
function attach(file) {
  const progress = element("progress", { value: 0, ariaLabel: "Progress" });
  const remove = element("button", { type: "button", className: "small", ariaLabel: `Remove ${file.name}` });
  const item = $("#attached").appendChild(element("li"));
  remove.append(file.name, progress, " ×");
  remove.onclick = () => {
    item.remove();
    input.focus();
  };
  item.append(remove);
  input.focus();
  uploading = uploading
    .then(() => upload("/console/uploads/file", composer, file, progress, ({ id }) => item.append(element("input", { type: "hidden", name: "file", value: id }))))
    .catch((error) => {
      item.remove();
      toast(`${file.name}: ${error.message}`);
    });
}

export function startComposer() {
  acceptFiles(composer, attach);
  setInput(sessionStorage.getItem(carriedKey) ?? sessionStorage.getItem(draftKey()) ?? "");
  sessionStorage.removeItem(carriedKey);
  on("submit", "[data-with-draft]", () => addEventListener("pagehide", () => sessionStorage.setItem(carriedKey, input.value), { once: true }));
  on("click", "#people button", (button) => {
    input.setRangeText(`${button.textContent} `, begunMention().index, input.selectionStart, "end");
    input.focus();
    keepInput();
  });
  input.addEventListener("input", keepInput);
  input.addEventListener("keydown", (event) => {
    const person = $("#people button");
    const enter = event.key === "Enter" && hasKeyboard;
    if (event.isComposing || event.shiftKey || !(enter || (person && event.key === "Tab"))) return;
    event.preventDefault();
    if (person) person.click();
    else composer.requestSubmit();
  });
}
