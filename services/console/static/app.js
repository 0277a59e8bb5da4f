// Forms, dialogs, the drawer, the theme and shortcuts.

import { fetchPage, fieldsOf, request } from "./net.js";
import { $, enhance, loadMore, on, toast, updateFrom } from "./page.js";
import { startChat } from "./chat.js";

const pollEvery = 2000;

// A refusal is shown beside the form, so nothing that was typed is lost.
on("submit", "form[method=post]:not([data-turn], [data-plain])", async (form, event) => {
  event.preventDefault();
  const button = event.submitter ?? form;
  if ($("[aria-busy]", form)) return;
  button.ariaBusy = "true";
  try {
    const response = await request(form.action, fieldsOf(form, event.submitter));
    location.assign(response.headers.get("Location"));
  } catch (error) {
    button.ariaBusy = null;
    const problem = $(".problem", form);
    if (problem) Object.assign(problem, { textContent: error.message, hidden: false });
    else toast(error.message);
  }
});

on("submit", "form.search", (form) => {
  form.elements.offset.value = -new Date().getTimezoneOffset();
  $("button", form).ariaBusy = "true";
});
on("change", "form.search select", ({ form }) => form.elements.q.value && form.requestSubmit());

// A page that comes back from the browser's history is no longer waiting for anything.
addEventListener("pageshow", () => document.querySelectorAll("button[aria-busy]").forEach((button) => (button.ariaBusy = null)));

on("click", "[data-open]", (button) => {
  const dialog = document.getElementById(button.dataset.open);
  dialog.showModal();
  $("input:focus", dialog)?.select();
});
on("click", "[data-close]", (button) => button.closest("dialog").close());

on("click", "[data-more]", (link, event) => {
  event.preventDefault();
  loadMore(link);
});

on("click", ".copy", async (button) => {
  const code = $("pre", button.closest(".code"));
  try {
    await navigator.clipboard.writeText(code.textContent);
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
    if (!document.hidden) updateFrom(await fetchPage(location.href));
  } catch (error) {
    toast(error.message);
  }
  setTimeout(poll, pollEvery);
}

enhance(document);
if ($("[data-poll]")) setTimeout(poll, pollEvery);
if ($("#composer")) startChat();
