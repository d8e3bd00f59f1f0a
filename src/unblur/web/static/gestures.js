// What the mouse, fingers and keys do on the stage.

import { $, ARROWS } from "./dom.js";

const ZOOM_STEP = 1.5;
const WHEEL_DOUBLING = 300; // pixels of scrolling that double the zoom
const KEY_PAN = 80; // CSS pixels
const KEY_SPLIT = 0.05;

function onStage(event) {
  const { left, top } = $("stage").getBoundingClientRect();
  return [event.clientX - left, event.clientY - top];
}

export function connectGestures(viewer, marker) {
  connectPointers(viewer, marker);
  connectZoom(viewer);
  connectDivider(viewer);
}

function connectPointers(viewer, marker) {
  const stage = $("stage");
  const pointers = new Map();
  stage.onpointerdown = (event) => {
    if (event.button || event.target === $("divider")) return;
    event.target.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, onStage(event));
    if (pointers.size === 1) marker.begin(viewer.inPhoto(onStage(event)), event.target);
    else marker.abandon(); // a second finger means a pinch
  };
  stage.onpointermove = (event) => {
    const [from, to] = [pointers.get(event.pointerId), onStage(event)];
    if (!from) return;
    pointers.set(event.pointerId, to);
    const other = [...pointers.values()].find((point) => point !== to);
    const reach = ([x, y]) => Math.hypot(x - other[0], y - other[1]) || 1;
    if (marker.dragging) marker.drag(viewer.inPhoto(to));
    else if (other) viewer.zoomBy(reach(to) / reach(from), other);
    else viewer.pan(to[0] - from[0], to[1] - from[1]);
  };
  stage.onlostpointercapture = (event) => {
    pointers.delete(event.pointerId);
    marker.end();
  };
}

function connectZoom(viewer) {
  const zoomIn = () => viewer.zoomBy(ZOOM_STEP);
  const zoomOut = () => viewer.zoomBy(1 / ZOOM_STEP);
  const [fit, actual] = [() => viewer.fit(), () => viewer.actual()];
  $("zoom-in").onclick = zoomIn;
  $("zoom-out").onclick = zoomOut;
  $("fit").onclick = fit;
  $("actual").onclick = actual;
  $("canvas").ondblclick = (event) => viewer.zoomBy(2, onStage(event));
  $("stage").onwheel = (event) => {
    event.preventDefault();
    viewer.zoomBy(2 ** (-event.deltaY / WHEEL_DOUBLING), onStage(event));
  };
  const keys = { "+": zoomIn, "=": zoomIn, "-": zoomOut, 0: fit, 1: actual };
  $("stage").onkeydown = (event) => {
    if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key in ARROWS) viewer.pan(...ARROWS[event.key].map((way) => -way * KEY_PAN));
    else if (event.key in keys) keys[event.key]();
    else return;
    event.preventDefault();
  };
}

function connectDivider(viewer) {
  const divider = $("divider");
  divider.onpointerdown = (event) => divider.setPointerCapture(event.pointerId);
  divider.onpointermove = (event) => {
    if (divider.hasPointerCapture(event.pointerId)) viewer.divide(onStage(event)[0] / viewer.width);
  };
  const moves = { ArrowLeft: -KEY_SPLIT, ArrowRight: KEY_SPLIT, Home: -1, End: 1 };
  divider.onkeydown = (event) => {
    if (!(event.key in moves)) return;
    event.preventDefault();
    viewer.divide(viewer.split + moves[event.key]);
  };
}
