// The side panel, drawn from what the server last said.

import { $, say } from "./dom.js";

const VERDICTS = {
  deblurred: "Blur removed",
  sharp: "Already sharp",
  uncertain: "Not sure about this one",
  cancelled: "Cancelled",
  failed: "That did not work",
};

const capitalised = (text) => text.replace(/^(?!unblur)./, (letter) => letter.toUpperCase());

/** The library's messages are written for the middle of a line. */
export const sentence = (text) => capitalised(text).replace(/[^.?]$/, "$&.");

export function showProblem(message) {
  $("problem").hidden = !message;
  say("problem-text", sentence(message));
}

export function showOpening(opening) {
  say("open", opening ? "Opening…" : "Open photo");
  say("choose", opening ? "Opening…" : "Choose a photo");
}

export function showPhoto(photo) {
  document.title = `${photo.name} · unblur`;
  say("name", photo.name);
  say("facts", `${photo.pages[0].width} × ${photo.pages[0].height} · ${photo.depth}`);
  say("saved", "");
  $("format").replaceChildren(...Object.keys(photo.formats).map((format) => new Option(format.toUpperCase(), format)));
  Object.assign($("page"), { value: 1, max: photo.pages.length });
  $("pages").hidden = photo.pages.length === 1;
  $("welcome").hidden = true;
  $("workspace").hidden = false;
}

export function showStrength(strength = $("strength").valueAsNumber) {
  $("strength").value = strength;
  say("strength-value", strength.toFixed(1));
}

export function showState({ job, result }) {
  const running = job?.state === "running";
  const finished = result && !result.preview;
  const status = running ? "running" : finished ? result.status : job?.state;
  $("status").dataset.status = status;
  say("verdict", running ? job.title : (VERDICTS[status] ?? "Ready"));
  if (running) say("message", sentence(job.note ?? ""));
  else if (finished) say("message", sentence(result.message));
  else say("message", `${result ? "Only a quick preview was made. " : ""}Estimate again, or load a kernel.`);

  $("working").hidden = $("cancel").hidden = !running;
  if (running) {
    $("progress").value = job.fraction;
    say("step", capitalised(job.stage));
    say("elapsed", `${Math.floor(job.fraction * 100)}% · ${clock(job.seconds)}`);
  }
  showKernel((running && job.kernel) || (result?.status === "deblurred" && result.kernel), running);
  say("after-label", result?.preview ? "Quick preview" : "After");
  $("strength").disabled = !running && !result?.adjustable;
  $("download").disabled = $("save-kernel").disabled = running || !finished;
}

function showKernel(kernel, running) {
  $("kernel").hidden = !kernel;
  if (kernel && $("kernel").src !== kernel.picture) $("kernel").src = kernel.picture;
  const absent = running ? "It appears here as it forms." : "None has been applied.";
  say("kernel-facts", kernel ? `How one point of light was spread, on a ${kernel.width} × ${kernel.height} px grid.` : absent);
}

function clock(seconds) {
  return `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;
}
