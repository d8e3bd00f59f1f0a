// Draws the header and the side panel from the state.

import { $, enable, offer, say, show } from "./dom.js";
import { state } from "./state.js";
import * as words from "./words.js";

export function drawHeader() {
  const { photo, photos, opening, problem } = state;
  show("problem", problem);
  say("problem-text", words.sentence(problem));
  say("open", opening ? "Opening…" : "Open photo");
  say("choose", opening ? "Opening…" : "Choose a photo");
  show("welcome", !photo);
  show("workspace", photo);
  show("file", photo);
  document.title = photo ? `${photo.name} · unblur` : "unblur";
  if (!photo) return;
  const { width, height } = photo.pages[photo.served.page];
  const pages = photo.pages.length > 1 ? ` · ${photo.pages.length} pages` : "";
  say("name", photo.name);
  say("facts", `${width} × ${height} · ${photo.depth}${pages}`);
  show("name", photos.length === 1);
  show("photos", photos.length > 1);
  offer("photos", photos.map(({ id, name }) => [id, name]), photo.id);
}

export function drawPanel(photo, view) {
  const { result, running, typing, connected, strength } = view;
  drawStatus(photo, view);
  drawNextSteps(photo, view);
  drawHistory(photo, view);
  drawKernel(view);
  drawSaving(photo, view);
  $("strength").value = strength;
  $("strength").disabled = !connected || !(running || typing || result?.adjustable);
  say("strength-value", strength.toFixed(1));
  say("apply-typed", photo.mode === "parts" && photo.parts.length ? "Apply to the parts" : "Apply");
  for (const id of ["estimate", "load-blur", "preview-typed", "apply-typed"]) enable(id, connected);
}

function drawStatus(photo, view) {
  const { job, running, result, typing, connected, sheet } = view;
  const [status, heading, message] = words.headline(photo, view);
  $("status").dataset.status = status;
  say("verdict", heading);
  say("message", message);
  show("cancel", (running || typing) && connected);
  show("working", running && !typing && connected);
  if (running) {
    $("progress").value = job.fraction;
    say("step", words.capitalised(job.stage));
    say("elapsed", `${Math.floor(job.fraction * 100)}% · ${words.clock(job.seconds)}`);
  }
  const described = connected && !running && result;
  say("origin", described ? words.originLine(result) : "");
  say("summary", described && photo.pages.length > 1 ? words.stackSummary(photo.pages.length, result) : "");
  say("parts-facts", described && result.strength && photo.mode !== "parts" ? words.partsSummary(result.parts) : "");
  const stretch = sheet.stretch ? [words.stretchNote(sheet.stretch)] : [];
  say("notes", [...stretch, ...photo.notes.map(words.sentence)].join(" "));
}

function drawNextSteps(photo, { result, settled }) {
  const outlined = settled && photo.mode !== "parts" && result.parts.length > 0;
  const suggested = outlined && !result.recipe.only.length && result.parts.some(({ restored }) => !restored);
  const unchanged = settled && result.status !== "deblurred";
  const unsure = unchanged && !suggested && result.status === "uncertain";
  const estimated = unsure && !result.file && !result.recipe.typed;
  show("reopen", photo.gone);
  show("accept-parts", suggested);
  show("change-parts", outlined);
  show("go-back", unchanged && !result.adjustable && photo.served.results.some(({ adjustable }) => adjustable));
  show("try-best", estimated && result.recipe.method !== "debid");
  show("try-region", unsure);
  show("try-part", unchanged && !outlined);
  show("try-typed", unchanged);
  show("try-size", estimated);
}

function drawHistory(photo, { result, running, connected }) {
  const { results } = photo.served;
  show("history", results.length > 1);
  offer("results", results.map((each, n) => [each.number, `${n + 1}. ${words.resultName(each)}`]), (result ?? results.at(-1))?.number);
  $("results").disabled = running || !result || !connected;
  enable("remove-result", !$("results").disabled);
}

function drawKernel({ job, running, preview, result }) {
  const kernel = (running && job.kernel) || preview?.kernel || (result?.status === "deblurred" && result.kernel);
  show("kernel", kernel);
  if (kernel && $("kernel").src !== kernel.picture) $("kernel").src = kernel.picture;
  const absent = running ? "It appears here as it forms." : "None has been applied.";
  say("kernel-facts", kernel ? `How one point of light was spread, on a ${kernel.sides.join(" × ")} px grid.` : absent);
}

function drawSaving(photo, { result, settled }) {
  offer("format", Object.keys(photo.formats).map((format) => [format, format.toUpperCase()]));
  enable("download", settled && !photo.saving);
  for (const id of ["save-blur", "save-kernel"]) enable(id, settled && result.adjustable);
  const saved = settled && photo.saved.get(result.version);
  const note = saved?.format === $("format").value ? ["Saved at full size.", ...saved.losses.map(words.sentence)].join(" ") : "";
  say("saved", photo.saving ? "Writing the file…" : note);
  say("kernel-saved", settled && photo.kernelSaved?.number === result.number ? words.sentence(photo.kernelSaved.losses.join()) : "");
}
