// Forms, dialogs, the drawer, the theme and shortcuts.

import { fetchPage, fieldsOf, request } from "./net.js";
import { $, enhance, load, loadMore, on, swap, toast, updateFrom } from "./page.js";
import { startChat } from "./chat.js";
import { startUploads } from "./uploads.js";

const pollEvery = 2000;
const pollPatience = 5000;
const typingPause = 150;

// A refusal is shown beside the form, so nothing that was typed is lost. A form with data-stay
// renews only the part that it is in, from the page that it names or else this one.
on("submit", "form[method=post]:not([data-turn], [data-plain])", async (form, event) => {
  event.preventDefault();
  const button = event.submitter ?? form;
  if ($("[aria-busy]", form)) return;
  button.ariaBusy = "true";
  try {
    const response = await request(form.getAttribute("action"), fieldsOf(form, event.submitter));
    const { stay } = form.dataset;
    if (stay === undefined) location.assign(response.headers.get("Location"));
    else if (stay || !form.closest(".entry")) swap(form.closest("[id]").getAttribute("id"), await fetchPage(stay || location.href));
    else button.ariaBusy = null; // The chat's own events bring the other branch.
  } catch (error) {
    button.ariaBusy = null;
    const problem = $(".problem", form);
    if (problem) Object.assign(problem, { textContent: error.message, hidden: false });
    else toast(error.message);
  }
});

on("submit", "form.search", (form) => {
  form.elements.zone.value = Intl.DateTimeFormat().resolvedOptions().timeZone;
  $("button", form).ariaBusy = "true";
});
on("change", "[data-choose] select", ({ form }) => form.checkValidity() && form.requestSubmit());

let typing;
on("input", "[data-filter]", (form) => {
  clearTimeout(typing);
  typing = setTimeout(() => form.requestSubmit(), typingPause);
});
on("submit", "[data-filter]", (form, event) => {
  event.preventDefault();
  const url = `${form.getAttribute("action") ?? location.pathname}?${fieldsOf(form)}`;
  if (!form.closest("dialog")) history.replaceState(null, "", url);
  load(form.dataset.filter, url);
});

// A page that comes back from the browser's history is no longer waiting for anything, and its form must say what it shows.
addEventListener("pageshow", () => {
  document.querySelectorAll("button[aria-busy]").forEach((button) => (button.ariaBusy = null));
  $("[data-choose]")?.reset();
});

on("click", "[data-open]", (button) => {
  const dialog = document.getElementById(button.dataset.open);
  dialog.showModal();
  $("input:focus", dialog)?.select();
  const list = $("[data-load]", dialog);
  if (list && !$("[name=filter]", dialog)?.value) load(list.id, list.dataset.load);
});
on("click", "[data-close]", (button) => button.closest("dialog").close());

on("click", "[data-more]", (link, event) => {
  event.preventDefault();
  loadMore(link);
});

on("click", ".copy", async (button) => {
  const code = button.closest(".code")?.querySelector("pre") ?? $(".prose", button.closest(".entry"));
  try {
    await navigator.clipboard.writeText(button.dataset.text ?? code.textContent);
    button.textContent = "Copied";
  } catch {
    // The clipboard is closed to pages served over plain HTTP.
    getSelection().selectAllChildren(code);
    button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
  }
  button.focus();
  button.addEventListener("blur", () => (button.textContent = "Copy"), { once: true });
});

function setDrawer(open) {
  document.body.classList.toggle("drawer-open", open);
  $(".drawer-button").ariaExpanded = open;
  $("#main").inert = open;
  $(open ? "#sidebar nav a" : ".drawer-button").focus();
}
const drawerIsOpen = () => document.body.classList.contains("drawer-open");
on("click", "[data-drawer]", () => setDrawer(!drawerIsOpen()));
matchMedia("(max-width: 48rem)").addEventListener("change", () => drawerIsOpen() && setDrawer(false));

on("click", "[data-theme-switch]", () => {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
  document.cookie = `threadkeep_theme=${dataset.theme}; path=/console; max-age=31536000; samesite=lax`;
});

addEventListener("keydown", (event) => {
  if (event.key === "Escape" && drawerIsOpen()) setDrawer(false);
  if (event.key === "k" && (event.ctrlKey || event.metaKey) && $("#go-search")) {
    event.preventDefault();
    const field = $("[name=q]");
    if (field) field.focus();
    else $("#go-search").click();
  }
});

async function poll() {
  try {
    if (!document.hidden) updateFrom(await fetchPage(location.href, AbortSignal.timeout(pollPatience)));
  } catch (error) {
    showStale(error.message);
  }
  if ($("[data-poll]")) setTimeout(poll, pollEvery);
}

/** @param {string} cause */
function showStale(cause) {
  const card = $(".health");
  if (!card) return toast(cause);
  card.className = "card health bad stale";
  $("h2", card).textContent = "No answer, so the figures below are old";
  $("p", card).textContent = cause;
}

enhance(document);
if ($("[data-poll]")) setTimeout(poll, pollEvery);
if ($("#composer")) startChat();
if ($("[data-upload]")) startUploads($("[data-upload]"));
