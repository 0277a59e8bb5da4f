// The messages on the page: a reply as it streams in, and the stored ones that replace it.

import { $, element, enhance, keepingInView } from "./page.js";

export const entries = $("#entries");
export const transcript = $("#transcript");

/** Follows the end of the chat, unless the reader has scrolled away from it. */
export const atReadersPace = (change) => keepingInView(transcript.scrollTop < -24 && entries.firstElementChild, change);

export const addPending = (template) => entries.appendChild($(template).content.firstElementChild.cloneNode(true));
export const dropPending = () => entries.querySelectorAll(".pending").forEach((entry) => entry.remove());
export const pendingReply = () => $(".pending.assistant") ?? addPending("#pending-reply");

/** @param {{html?: string, text?: string, reasoning?: string, tool?: {callId: string, name: string, status: string}}} update */
export function showUpdate({ html, text, reasoning, tool }) {
  const reply = pendingReply();
  const prose = $(".prose", reply);
  const chips = $(".chips", reply);
  if (html) {
    prose.innerHTML = html;
    enhance(reply);
  }
  if (text) {
    const blocks = prose.querySelectorAll("p, li, td, pre code");
    (blocks[blocks.length - 1] ?? prose).append(text);
  }
  if (reasoning) {
    chips.firstElementChild.hidden = false;
    $("pre", chips).append(reasoning);
  }
  if (tool) {
    const chip =
      [...chips.children].find(({ dataset }) => dataset.call === tool.callId) ??
      chips.appendChild(element("li", { className: "chip", textContent: tool.name }));
    Object.assign(chip.dataset, { call: tool.callId, status: tool.status });
  }
}

/**
 * Shows the latest page of a chat. An entry that has not changed stays, with what the reader has opened or typed in it.
 * @param {Element} stored
 */
export function showLatest(stored) {
  const reply = "busy" in stored.dataset && pendingReply();
  // Older messages stay only if they join up with the latest page.
  const joint = document.getElementById($(".entry", stored)?.id);
  if (joint) $("[data-more]", stored)?.remove();
  const stepping = $(".steps :focus")?.ariaLabel;
  let next = joint ?? entries.firstElementChild;
  const dropUntil = (kept) => {
    while (next && next !== kept) {
      const gone = next;
      next = gone.nextElementSibling;
      gone.remove();
    }
  };
  let firstNew;
  for (const fresh of [...stored.children]) {
    const shown = fresh.id && document.getElementById(fresh.id);
    if (shown && shown.dataset.version === fresh.dataset.version) {
      dropUntil(shown);
      shown.hidden = false;
      next = shown.nextElementSibling;
    } else {
      entries.insertBefore(fresh, next);
      firstNew ??= fresh;
    }
  }
  dropUntil(reply || null);
  entries.dataset.head = stored.dataset.head;
  // A step to another branch has replaced the button that was pressed.
  if (stepping && firstNew) ($(`[aria-label="${stepping}"]:enabled`, firstNew) ?? $(".steps :enabled", firstNew))?.focus();
}

/**
 * Brings the message that a link led to into view. In a long one that is the passage in the link's fragment, which Markdown may have broken up.
 * @param {Element} found
 */
export function showFound(found) {
  found.scrollIntoView({ block: found.offsetHeight > transcript.offsetHeight ? "start" : "center" });
  const texts = [];
  for (const walker = document.createTreeWalker($(".prose, .verbatim", found) ?? found, NodeFilter.SHOW_TEXT); walker.nextNode(); ) {
    texts.push(walker.currentNode);
  }
  const passage = new URLSearchParams(`p=${location.hash.slice(1).replaceAll("+", "%2B").replaceAll("&", "%26")}`).get("p");
  for (let wanted = passage; wanted.length > 1 && found.offsetHeight > transcript.offsetHeight / 2; wanted = wanted.slice(0, -1)) {
    const text = texts.find(({ data }) => data.includes(wanted));
    if (!text) continue;
    const range = new Range();
    range.setStart(text, text.data.indexOf(wanted));
    range.setEnd(text, range.startOffset + wanted.length);
    const mark = element("mark");
    range.surroundContents(mark);
    return mark.scrollIntoView({ block: "center" });
  }
}
