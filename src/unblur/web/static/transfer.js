// Files into the page, by button, drop or paste, and out of it as downloads.

import { $ } from "./dom.js";

export const ONE_AT_A_TIME = "Drop one photo at a time. For many, run: unblur FOLDER -o OUT/";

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

/** A dropped folder looks like a file until it is read, and sending it fails like a lost server. */
export async function checkReadable(file) {
  const reader = file.stream().getReader();
  try {
    await reader.read();
  } catch {
    throw new Error(`“${file.name}” is a folder, or cannot be read. ${ONE_AT_A_TIME}`);
  }
  await reader.cancel();
}

export function save(blob, name) {
  const href = URL.createObjectURL(blob);
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
