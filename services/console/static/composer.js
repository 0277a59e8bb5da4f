// The field that a message is written in: its draft, its files, and mentions.

import { $, element, on, toast } from "./page.js";
import { acceptFiles, upload } from "./uploads.js";

export const composer = $("#composer");
export const input = composer?.elements.message;

// On a phone, Enter is the only way to a new line, and the keyboard would cover the chat.
export const hasKeyboard = !matchMedia("(pointer: coarse)").matches;

const draftKey = () => {
  const { chat, agent, user } = composer.elements;
  return `composer ${JSON.stringify([chat.value, agent.value, user.value])}`;
};
const carriedKey = "carried draft";

/** @returns {string} the text and the files that have arrived, as JSON */
function draft() {
  const files = [...composer.querySelectorAll("#attached input")].map(({ value, title }) => ({ id: value, name: title }));
  return JSON.stringify({ text: input.value, files });
}

function keepInput() {
  input.style.height = "auto";
  input.style.height = `${input.scrollHeight}px`;
  if (input.value || $("#attached input")) sessionStorage.setItem(draftKey(), draft());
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
let failedUploads = 0;

/** Waits for the files that are on their way, and tells whether they all arrived. */
export async function uploaded() {
  const before = failedUploads;
  await uploading;
  return failedUploads === before;
}

/**
 * @param {string} name
 * @param {Node | string} progress
 */
function addFile(name, progress = "") {
  const remove = element("button", { type: "button", className: "small", ariaLabel: `Remove ${name}` });
  const item = $("#attached").appendChild(element("li"));
  remove.append(name, progress, " ×");
  remove.onclick = () => {
    item.remove();
    keepInput();
    input.focus();
  };
  item.append(remove);
  return item;
}

const fileField = ({ id, name }) => element("input", { type: "hidden", name: "file", value: id, title: name });

/** @param {File} file */
function attach(file) {
  if (composer.hidden) return;
  const progress = element("progress", { value: 0, ariaLabel: "Progress" });
  const item = addFile(file.name, progress);
  input.focus();
  uploading = uploading
    .then(() => upload("/console/uploads/file", composer, file, progress, (stored) => item.append(fileField(stored))))
    .then(keepInput, (error) => {
      failedUploads++;
      item.remove();
      toast(`${file.name}: ${error.message}`);
    });
}

export function startComposer() {
  acceptFiles(composer, attach);
  const { text = "", files = [] } = JSON.parse(sessionStorage.getItem(draftKey()) ?? "{}");
  for (const file of files) addFile(file.name).append(fileField(file));
  setInput(sessionStorage.getItem(carriedKey) ?? text);
  sessionStorage.removeItem(carriedKey);
  // Only the text follows a hand-off, since an upload belongs to its agent.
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
