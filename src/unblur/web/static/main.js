// The flow: open a photo, start jobs on it, and follow them.

import * as api from "./api.js";
import { $, clamp, say } from "./dom.js";
import { connectGestures } from "./gestures.js";
import { sentence, showOpening, showPhoto, showProblem, showState, showStrength } from "./panel.js";
import { Region } from "./region.js";
import { onChosen, onDropped, save } from "./transfer.js";
import { Viewer } from "./viewer.js";

const POLL = 250; // milliseconds between questions to the server while a job runs

const viewer = new Viewer();
const region = new Region(viewer);
let photo = null;
let state = {};
let savedVersion = 0;
let timer = 0;
let turn = Promise.resolve();

const page = () => clamp(Math.round($("page").value), 1, photo.pages.length) - 1;
const strength = () => $("strength").valueAsNumber;
const running = () => state.job?.state === "running";
const stem = () => photo.name.replace(/(?<=.)\.[^.]*$/, "");

/** Actions take turns, so that a late answer never undoes a newer one. */
function inTurn(action) {
  turn = turn.then(action).catch((error) => showProblem(error.message));
}

/** A handler for something the user does, after which the page catches up with the server. */
function command(action) {
  return (...details) => {
    inTurn(() => {
      showProblem("");
      return action(...details);
    });
    inTurn(refresh);
  };
}

async function refresh() {
  if (!photo) return;
  clearTimeout(timer);
  const earlier = state.job;
  state = await api.state(photo.id, page());
  const { job, result } = state;
  if (job?.error && (job.number !== earlier?.number || !earlier.error)) showProblem(job.error);
  if (!running() && result && result.strength !== strength()) {
    // The slider was moved while the job ran.
    if (job.state === "done" && result.adjustable) {
      const started = await api.restore(photo.id, strength()).catch((error) => showProblem(error.message));
      if (started) return refresh();
    }
    showStrength(result.strength);
  }
  render();
  if (running()) timer = setTimeout(inTurn, POLL, refresh);
}

function render() {
  showState(state);
  viewer.show(photo.pages[page()], state.result?.version ?? 0);
  const [shown, box] = [photo.pages[page()], state.result?.preview];
  viewer.frame($("previewed"), box && box[2] * box[3] < shown.width * shown.height ? box : null);
}

async function open(file, ...others) {
  if (others.length) throw new Error("Drop one photo at a time. For many, run: unblur FOLDER -o OUT/");
  showOpening(true);
  const opened = await api.upload(file).finally(() => showOpening(false));
  if (photo) await api.close(photo.id);
  [photo, state, savedVersion] = [opened, {}, 0];
  showPhoto(photo);
  showStrength(1);
  render();
  viewer.divide(0.5);
  region.clear();
  $("canvas").focus({ focusVisible: false });
  await estimate();
}

function estimate() {
  region.select(false);
  return api.estimate(photo.id, $("method").value, strength(), region.box ?? []);
}

async function changeStrength() {
  // During an estimate the new strength waits for the kernel; a restoration just starts over.
  if (state.result?.adjustable && (!running() || state.job.restoring)) await api.restore(photo.id, strength());
}

async function download() {
  const format = $("format").value;
  const name = `${stem()}_unblurred${photo.formats[format]}`;
  say("saved", "Writing the file…");
  const response = await api.result(photo.id, format).finally(() => say("saved", ""));
  await save(response, name);
  savedVersion = state.result.version;
  say("saved", ["Saved at full size.", ...JSON.parse(response.headers.get("Unblur-Losses")).map(sentence)].join(" "));
}

connectGestures(viewer, region);
onDropped(command(open));
onChosen("photo-file", ["open", "choose"], command(open));
onChosen("kernel-file", ["load-kernel"], command((file) => api.loadKernel(photo.id, file, strength())));
$("estimate").onclick = command(estimate);
$("cancel").onclick = command(() => api.cancel(photo.id));
$("strength").oninput = () => showStrength();
$("strength").onchange = command(changeStrength);
$("page").onchange = command(() => ($("page").value = page() + 1));
$("download").onclick = command(download);
$("save-kernel").onclick = command(async () => save(await api.kernel(photo.id), `${stem()}_kernel.npy`));
$("dismiss").onclick = () => showProblem("");

// Leaving the page stops its job and frees the photo, so ask first if work would be lost.
addEventListener("beforeunload", (event) => {
  if (running() || (state.result && state.result.version !== savedVersion)) event.preventDefault();
});
addEventListener("pagehide", () => photo && api.close(photo.id));
addEventListener("pageshow", (event) => event.persisted && location.reload());
