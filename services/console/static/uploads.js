// Sending files: by a button, a paste or a drop, with their progress.

import { $, element, load } from "./page.js";

/**
 * Calls take for each file that is chosen in the form, or pasted or dropped anywhere on the page.
 * @param {HTMLFormElement} form
 * @param {(file: File) => void} take
 */
export function acceptFiles(form, take) {
  const hasFiles = (transfer) => transfer?.types.includes("Files");
  $("[type=file]", form).addEventListener("change", ({ target }) => {
    [...target.files].forEach(take);
    target.value = "";
  });
  addEventListener("dragover", (event) => {
    if (!hasFiles(event.dataTransfer)) return;
    event.preventDefault();
    form.classList.add("dropping");
  });
  addEventListener("dragleave", () => form.classList.remove("dropping"));
  for (const type of ["drop", "paste"]) {
    addEventListener(type, (event) => {
      const transfer = event.dataTransfer ?? event.clipboardData;
      // A copy from a word processor is text, with a picture of it beside.
      if (!hasFiles(transfer) || (type === "paste" && transfer.types.includes("text/rtf"))) return;
      event.preventDefault();
      form.classList.remove("dropping");
      [...transfer.files].forEach(take);
    });
  }
}

/**
 * Posts a file, and calls onLine for each JSON line of the reply. Unlike fetch, XMLHttpRequest tells how much it has sent.
 * @param {string} url
 * @param {HTMLFormElement} form names the agent and the user
 * @param {File} file
 * @param {HTMLProgressElement} progress
 * @param {(line: object) => void} onLine
 * @returns {Promise<void>}
 */
export function upload(url, form, file, progress, onLine) {
  const { agent, user, bank } = form.elements;
  const sending = new XMLHttpRequest();
  sending.open("POST", `${url}?${new URLSearchParams({ agent: agent.value, user: user.value, bank: bank?.value ?? "", name: file.name })}`);
  sending.setRequestHeader("X-Requested-With", "fetch");
  sending.setRequestHeader("Content-Type", "application/octet-stream");
  sending.upload.onprogress = ({ loaded, total }) => (loaded < total ? (progress.value = loaded / total) : progress.removeAttribute("value"));
  let read = 0;
  sending.onprogress = () => {
    for (let end; sending.status === 200 && (end = sending.responseText.indexOf("\n", read)) >= 0; read = end + 1) {
      onLine(JSON.parse(sending.responseText.slice(read, end)));
    }
  };
  return new Promise((resolve, reject) => {
    sending.onloadend = () => {
      progress.remove();
      sending.onprogress();
      const ours = sending.getResponseHeader("Content-Type")?.startsWith("text/plain");
      if (sending.status === 200) resolve();
      else reject(new Error(ours ? sending.responseText : "The upload broke off."));
    };
    sending.send(file);
  });
}

/**
 * Sends a page's files one after the other, and lists what the server says of each.
 * @param {HTMLFormElement} form
 */
export function startUploads(form) {
  let queue = Promise.resolve();
  acceptFiles(form, (file) => {
    const item = $("#uploads").appendChild(element("li", { className: "card", ariaBusy: "true" }));
    const progress = element("progress", { value: 0, ariaLabel: "Progress" });
    item.append(element("strong", { textContent: file.name }), progress);
    const say = ({ text, failed, link }) =>
      item.append(element(link ? "a" : "p", { className: failed ? "problem" : "muted", textContent: text, ...(link && { href: link }) }));
    queue = queue
      .then(() => upload(form.action, form, file, progress, say))
      .catch((error) => say({ text: error.message, failed: true }))
      .finally(async () => {
        if ($("#filtered")) await load("filtered", location.href);
        item.ariaBusy = null;
      });
  });
}
