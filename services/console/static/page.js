// What every page does to HTML that arrives: local times, copy buttons, lists that grow on scroll.

import { fetchPage } from "./net.js";

export const $ = (selector, within = document) => within.querySelector(selector);

export const element = (tag, properties) => Object.assign(document.createElement(tag), properties);

/** Calls handle(match, event) for events on whatever matches the selector, now or later. */
export function on(type, selector, handle) {
  document.addEventListener(type, (event) => {
    const match = event.target.closest?.(selector);
    if (match) handle(match, event);
  });
}

let toastTimer;

export function toast(message) {
  const box = Object.assign($("#toast"), { textContent: message, hidden: false });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (box.hidden = true), 8000);
}

const clock = { hour: "numeric", minute: "2-digit" };
const today = new Intl.DateTimeFormat(undefined, clock);
const thisYear = new Intl.DateTimeFormat(undefined, { day: "numeric", month: "short", ...clock });
const earlier = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });

function localise(time) {
  const then = new Date(time.dateTime);
  const now = new Date();
  const format = then.toDateString() === now.toDateString() ? today : then.getFullYear() === now.getFullYear() ? thisYear : earlier;
  time.textContent = format.format(then);
  time.title = then.toLocaleString();
}

function frameCode(pre) {
  const language = $("code", pre)?.className.replace("language-", "") || "text";
  const header = element("header");
  header.append(element("span", { textContent: language }), element("button", { className: "quiet copy", textContent: "Copy" }));
  const frame = element("div", { className: "code" });
  pre.replaceWith(frame);
  frame.append(header, pre);
  pre.tabIndex = 0;
}

const nearby = new IntersectionObserver((sightings) => {
  for (const { target, isIntersecting } of sightings) {
    if (isIntersecting) loadMore(target);
  }
});

export function enhance(root) {
  root.querySelectorAll("time").forEach(localise);
  root.querySelectorAll(".prose :not(.code) > pre, .prose > pre").forEach(frameCode);
  root.querySelectorAll("[data-more]").forEach((link) => nearby.observe(link));
  return root;
}

/** Replaces a "more" link with the same list's items from the page that it leads to. */
export async function loadMore(link) {
  if (link.ariaBusy) return;
  link.ariaBusy = "true";
  try {
    const page = await fetchPage(link.href);
    if (!link.isConnected) return;
    const list = link.closest("[id]");
    const items = [...enhance(document.adoptNode(page.getElementById(list.id) ?? element("div"))).children];
    const hadFocus = document.activeElement === link;
    const place = link.closest("li") ?? link;
    list.dataset.grown = "";
    keepingInView(link.dataset.more && place.previousElementSibling, () => place.replaceWith(...items));
    if (hadFocus) $("a", items[0])?.focus();
  } catch (error) {
    link.ariaBusy = null;
    toast(error.message);
  }
}

/** The transcript is measured from its end, so what is added below would push the reader's place up. */
export function keepingInView(anchor, change) {
  const before = anchor && anchor.getBoundingClientRect().top;
  change();
  if (anchor?.isConnected) $("#transcript").scrollBy(0, anchor.getBoundingClientRect().top - before);
}

/** Brings the parts marked data-live up to date from a newer copy of the page, except one that is in use or has been scrolled on. */
export function updateFrom(page) {
  document.title = page.title;
  for (const part of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(part.id);
    const inUse = part.matches(":focus-within, [data-grown]") || $("dialog[open], :popover-open", part);
    if (fresh && !inUse && !enhance(document.adoptNode(fresh)).isEqualNode(part)) part.replaceWith(fresh);
  }
}

const controlsOf = (part) => [...part.querySelectorAll("a, button, input:not([type=hidden])")];

/**
 * Replaces a part with the one that has its id in another page, and keeps the keyboard where it was.
 * @param {string} id not the element, which may have been renewed while the page was fetched
 * @param {Document} page
 */
export function swap(id, page) {
  const part = document.getElementById(id);
  if (!part) return;
  const fresh = page.getElementById(id);
  const focused = controlsOf(part).indexOf(document.activeElement);
  if (!fresh) return part.remove();
  fresh.classList.remove("found");
  part.replaceWith(enhance(document.adoptNode(fresh)));
  if (focused >= 0) controlsOf(fresh).at(Math.min(focused, controlsOf(fresh).length - 1))?.focus();
}

const latestLoads = new Map();

/**
 * Fills a part from an address. Of several loads, the last one wins.
 * @param {string} id
 * @param {string} url
 */
export async function load(id, url) {
  const loading = fetchPage(url);
  latestLoads.set(id, loading);
  try {
    const page = await loading;
    if (latestLoads.get(id) === loading) document.getElementById(id).replaceChildren(...enhance(document.adoptNode(page.getElementById(id))).children);
  } catch (error) {
    document.getElementById(id).replaceChildren(element("p", { className: "problem", textContent: error.message }));
  }
}
