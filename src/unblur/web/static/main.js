// What each control does. They change the state, and the page is drawn from that.

import * as api from "./api.js";
import { $, clamp } from "./dom.js";
import { connectForm, recipe, typedBlur } from "./form.js";
import { connectGestures } from "./gestures.js";
import { Marker, marksOf } from "./marker.js";
import { drawHeader, drawPanel } from "./panel.js";
import { drawStage } from "./stage.js";
import { hasUnsavedWork, onChange, shown, state, track, update } from "./state.js";
import { Sync } from "./sync.js";
import { checkReadable, onChosen, onDropped, ONE_AT_A_TIME, save } from "./transfer.js";
import { Viewer } from "./viewer.js";

const viewer = new Viewer();
const marker = new Marker(viewer);
const sync = new Sync(viewer);

onChange(() => {
  const focused = document.activeElement;
  drawHeader();
  if (state.photo) {
    drawPanel(state.photo, shown());
    drawStage(viewer, state.photo, shown());
  }
  // The keyboard keeps its place when its control goes.
  if (focused.disabled || !focused.checkVisibility()) $(state.photo ? "canvas" : "choose").focus({ preventScroll: true });
});

/** Send a request about the photo on the stage, in its turn. */
function send(request, ...details) {
  const { photo } = state;
  sync.act(() => sync.receive(photo, request(photo, ...details)));
}

/** Start or cancel a job. Either takes over from a preview, and from the slider's strength. */
function replaceJob(request, ...details) {
  const { photo } = state;
  const wanted = photo.wantedStrength;
  photo.wantsPreview = false;
  sync.act(async () => {
    await sync.receive(photo, request(photo, ...details));
    photo.wantsPreview = false; // again, as the view may have moved meanwhile
    if (photo.wantedStrength === wanted) update(photo, { wantedStrength: null });
  });
}

// Photos

function open(file, ...others) {
  sync.act(async () => {
    if (others.length) throw new Error(ONE_AT_A_TIME);
    await checkReadable(file);
    update(state, { opening: true });
    const photo = track(await api.upload(file).finally(() => update(state, { opening: false })), file);
    const former = state.photo;
    const replaced = (each) => each.gone && each.file === file;
    update(state, { photo, photos: [...state.photos.filter((each) => !replaced(each)), photo], offline: false });
    viewer.divide(0.5);
    $("canvas").focus({ focusVisible: false });
    // The new photo should not wait for the one that it takes over from.
    if (former && shown(former).running) await sync.receive(former, api.cancel(former)).catch(() => {});
    await sync.receive(photo, api.restore(photo, recipe()));
  });
}

function turnTo(photo) {
  update(state, { photo });
  if (photo) send(api.state);
}

function closePhoto() {
  const { photo } = state;
  if (hasUnsavedWork(photo) && !confirm(`Close ${photo.name}, and lose the work that is not saved?`)) return;
  sync.act(async () => {
    if (!photo.gone) await api.close(photo);
    state.photos = state.photos.filter((each) => each !== photo);
    turnTo(state.photos.at(-1) ?? null);
  });
}

onDropped(open);
onChosen("photo-file", ["open", "choose"], open);
$("reopen").onclick = () => open(state.photo.file);
$("photos").onchange = () => turnTo(state.photos[$("photos").selectedIndex]);
$("close").onclick = closePhoto;
$("page").onchange = () => {
  $("page").value = clamp(Math.round($("page").value), 1, state.photo.pages.length);
  state.photo.page = $("page").value - 1;
  state.photo.wantsPreview = shown().typing;
  sync.act();
};

// Jobs

/** The marks that are on the stage, as a recipe gives them. */
function marked() {
  const marks = marksOf(state.photo);
  return state.photo.mode === "region" ? { region: marks[0]?.box } : { only: marks };
}

function restore(choices) {
  update(state.photo, { mode: null, tool: null });
  replaceJob(api.restore, { ...recipe(), ...choices });
}

function previewTyped() {
  state.photo.wantsPreview = true;
  sync.act();
}

/** What the result on the stage was made from, to try again with other settings. */
function sameMarks() {
  const { region, only } = shown().result.recipe;
  return { region, only };
}

let previewed = ""; // the viewport at the last move, since a resize may leave it as it was
viewer.onMove = () => {
  const viewport = JSON.stringify(viewer.viewport());
  if (viewport !== previewed && state.photo && shown().typing) queueMicrotask(previewTyped);
  previewed = viewport;
};
connectForm(previewTyped);
onChosen("blur-file", ["load-blur"], (file) => replaceJob(api.loadBlur, file, recipe()));
$("estimate").onclick = $("use-marks").onclick = () => restore(marked());
$("preview-typed").onclick = previewTyped;
$("apply-typed").onclick = () => restore({ typed: typedBlur(), only: marked().only });
$("cancel").onclick = () => replaceJob(api.cancel);
$("typed").ontoggle = () => !$("typed").open && shown().typing && replaceJob(api.cancel);
$("strength").oninput = () => {
  state.photo.wantedStrength = $("strength").valueAsNumber;
  sync.act();
};

// Marks

const byKeyboard = (event) => event.detail === 0;
const toggle = (mode) => (event) => marker.enter(state.photo.mode === mode ? null : mode, byKeyboard(event));
const outlinedParts = () => shown().result.parts.map(({ box }) => ({ box, strokes: [] }));

connectGestures(viewer, marker);
$("select").onclick = toggle("region");
$("only").onclick = toggle("parts");
$("clear").onclick = () => marker.set([]);
$("marks").onclick = ({ target }) => target.matches(".remove") && marker.remove(target.parentElement);
$("box").onclick = (event) => (byKeyboard(event) ? marker.addBox() : pick("box"));
$("brush").onclick = () => pick("brush");

function pick(tool) {
  update(state.photo, { tool: state.photo.tool === tool ? null : tool });
}

// Next steps

function reveal(section, control) {
  $(section).open = true;
  $(control).focus();
}

$("accept-parts").onclick = () => restore({ only: (state.photo.parts = outlinedParts()) });
$("change-parts").onclick = (event) => {
  const { only } = shown().result.recipe;
  state.photo.parts = only.length ? only : outlinedParts();
  marker.enter("parts", byKeyboard(event));
};
$("try-best").onclick = () => {
  $("method").value = "debid";
  restore(sameMarks());
};
$("try-region").onclick = (event) => marker.enter("region", byKeyboard(event));
$("try-part").onclick = (event) => marker.enter("parts", byKeyboard(event));
$("try-typed").onclick = () => reveal("typed", "shape");
$("try-size").onclick = () => reveal("expert", "kernel-size");

// Results

function choose(number) {
  update(state.photo, { chosen: { number, newest: state.photo.served.results.at(-1).number }, wantedStrength: null });
}

/** Save a file of the result that is on the stage now, whatever is there when the file is ready. */
function download(request, format, ending, record) {
  const [{ photo }, { result }] = [state, shown()];
  photo.saving = true;
  sync.act(async () => {
    try {
      const { body, losses } = await request(photo, result.version, format);
      save(body, photo.name.replace(/(?<=.)\.[^.]*$/, "") + ending);
      record?.(photo, result, losses);
    } finally {
      update(photo, { saving: false });
    }
  });
}

$("results").onchange = () => choose(Number($("results").value));
$("go-back").onclick = () => choose(state.photo.served.results.findLast(({ adjustable }) => adjustable).number);
$("remove-result").onclick = () => {
  const { number, version, adjustable } = shown().result;
  const unsaved = adjustable && !state.photo.saved.has(version);
  if (!unsaved || confirm("Remove this result, which is not saved?")) send(api.remove, number);
};
$("format").onchange = () => update(state);
$("download").onclick = () => {
  const format = $("format").value;
  const record = (photo, { version }, losses) => photo.saved.set(version, { format, losses });
  download(api.result, format, `_unblurred${state.photo.formats[format]}`, record);
};
$("save-blur").onclick = () => download(api.blur, "npz", "_blur.npz");
$("save-kernel").onclick = () =>
  download(api.blur, "npy", "_kernel.npy", (photo, { number }, losses) => (photo.kernelSaved = { number, losses }));
$("dismiss").onclick = () => update(state, { problem: "" });

// Leaving the page stops its jobs and frees its photos, so ask first if work would be lost.
addEventListener("beforeunload", (event) => state.photos.some(hasUnsavedWork) && event.preventDefault());
addEventListener("pagehide", () => state.photos.forEach(api.close));
addEventListener("pageshow", (event) => event.persisted && location.reload());
