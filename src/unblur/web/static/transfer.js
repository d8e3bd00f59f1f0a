// Files into the page, by button, drop or paste, and out of it as downloads.

import { $ } from "./dom.js";

export function onChosen(input, buttons, receive) {
  for (const button of buttons) $(button).onclick = () => $(input).click();
  $(input).onchange = () => {
    const [file] = $(input).files;
    $(input).value = ""; // so that the same file can be chosen again
    if (file) receive(file);
  };
}

export function onDropped(receive) {
  const highlight = (on) => document.body.classList.toggle("dropping", on);
  addEventListener("dragover", (event) => {
    event.preventDefault();
    highlight(event.dataTransfer.types.includes("Files"));
  });
  addEventListener("dragleave", () => highlight(false));
  addEventListener("drop", (event) => {
    event.preventDefault();
    highlight(false);
    if (event.dataTransfer.files.length) receive(...event.dataTransfer.files);
  });
  addEventListener("paste", ({ clipboardData: { files } }) => files.length && receive(...files));
}

export async function save(response, name) {
  const href = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
