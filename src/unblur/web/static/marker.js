// Marking the photo: a region to estimate the blur from, or parts to restore on their own.
// A mark is { box: [x, y, width, height], strokes: [{ radius, points }] }, in the photo's pixels.

import { $, ARROWS, clamp } from "./dom.js";
import { state, update } from "./state.js";

const SMALLEST = 16; // pixels of the photo
const SLIP = 8; // CSS pixels: a shorter drag is a slip of the hand, and draws nothing
const KEY_STEP = 16; // CSS pixels

/** The marks of the kind that is being made. */
export const marksOf = (photo) => (photo.mode === "region" ? [photo.region].filter(Boolean) : photo.mode ? photo.parts : []);

const frames = () => [...$("marks").children];
const overlap = ([x, y, w, h], [u, v, s, t]) => x < u + s && u < x + w && y < v + t && v < y + h;

export class Marker {
  /** While a pointer is down: the marks before it, and what they are with it at a point. */
  #gesture = null;

  constructor(viewer) {
    this.viewer = viewer;
    $("marks").onkeydown = (event) => this.#key(event);
    addEventListener("keydown", (event) => event.key === "Escape" && state.photo && this.#escape());
  }

  get dragging() {
    return Boolean(this.#gesture);
  }

  /** Start marking in a mode, or stop for null. From the keyboard there is no drag, so offer a box. */
  enter(mode, byKeyboard = false) {
    update(state.photo, { mode, tool: mode && "box" });
    this.viewer.refit(); // the tools take some of the stage
    if (mode) $("stage").parentElement.scrollIntoView({ block: "nearest" });
    if (mode && byKeyboard && !marksOf(state.photo).length) this.addBox();
    else if (byKeyboard) frames().at(-1)?.focus();
  }

  addBox() {
    const [x, y, width, height] = this.viewer.viewport().box;
    const box = [x + width / 4, y + height / 4, width / 2, height / 2].map(Math.round);
    this.set([...marksOf(state.photo), this.#boxed(box)]);
    frames().at(-1).focus();
  }

  set(marks) {
    update(state.photo, state.photo.mode === "region" ? { region: marks.at(-1) ?? null } : { parts: marks });
  }

  begin(start, target) {
    const { tool } = state.photo;
    const before = marksOf(state.photo);
    const index = frames().indexOf(target.closest(".mark"));
    const shift = ([x, y]) => [x - start[0], y - start[1]];
    if (target.matches(".remove")) return;
    if (index >= 0) {
      const change = target.matches(".handle") ? this.#resized : this.#moved;
      this.#gesture = { before, index, at: (point) => before.with(index, change.call(this, before[index], shift(point))) };
    } else if (tool === "box") {
      const drawn = (point) => [...start.map((from, axis) => Math.min(from, point[axis])), ...shift(point).map(Math.abs)];
      const slip = (point) => Math.min(...shift(point).map(Math.abs)) * this.viewer.scale < SLIP;
      this.#gesture = { before, at: (point) => (slip(point) ? before : [...before, this.#boxed(drawn(point))]) };
    } else if (tool === "brush") {
      const stroke = { radius: $("brush-size").valueAsNumber / 2 / this.viewer.scale, points: [] };
      this.#gesture = { before, at: (point) => this.#painted(before, { ...stroke, points: (stroke.points = [...stroke.points, point]) }) };
      this.drag(start);
    }
  }

  drag(point) {
    this.set(this.#gesture.at(point));
  }

  end() {
    if (!this.#gesture) return;
    const { before, index = -1 } = this.#gesture;
    this.#gesture = null;
    if (index >= 0 || marksOf(state.photo).at(-1) !== before.at(-1)) frames().at(index).focus({ preventScroll: true });
  }

  abandon() {
    if (this.#gesture) this.set(this.#gesture.before);
    this.#gesture = null;
  }

  remove(frame) {
    this.set(marksOf(state.photo).toSpliced(frames().indexOf(frame), 1));
  }

  /** Undo the drag in hand, or else put the tool down so that a drag pans. Marks stay. */
  #escape() {
    if (this.#gesture) this.abandon();
    else update(state.photo, { tool: null });
  }

  #key(event) {
    const [marks, index] = [marksOf(state.photo), frames().indexOf(event.target)];
    if (index < 0) return;
    if (event.key === "Enter") $("use-marks").click();
    else if (event.key === "Delete" || event.key === "Backspace") this.remove(event.target);
    else if (event.key in ARROWS) {
      const step = ARROWS[event.key].map((way) => way * Math.ceil(KEY_STEP / this.viewer.scale));
      this.set(marks.with(index, event.shiftKey ? this.#resized(marks[index], step) : this.#moved(marks[index], step)));
    } else return;
    event.preventDefault();
  }

  #boxed([x, y, across, down]) {
    const { width, height } = this.viewer.photo;
    [across, down] = [clamp(across, SMALLEST, width), clamp(down, SMALLEST, height)];
    return { box: [clamp(x, 0, width - across), clamp(y, 0, height - down), across, down], strokes: [] };
  }

  #moved({ box: [x, y, across, down], strokes }, [right, lower]) {
    const { width, height } = this.viewer.photo;
    [right, lower] = [clamp(right, -x, width - across - x), clamp(lower, -y, height - down - y)];
    const carried = (stroke) => ({ ...stroke, points: stroke.points.map(([u, v]) => [u + right, v + lower]) });
    return { box: [x + right, y + lower, across, down], strokes: strokes.map(carried) };
  }

  #resized(mark, [wider, taller]) {
    const [x, y, width, height] = mark.box;
    return mark.strokes.length ? mark : this.#boxed([x, y, width + wider, height + taller]);
  }

  /** A stroke joins the brushed parts that it reaches; elsewhere it starts a part of its own. */
  #painted(marks, stroke) {
    const joined = marks.filter(({ box, strokes }) => strokes.length && overlap(box, this.#bounds([stroke])));
    const strokes = [...joined.flatMap((mark) => mark.strokes), stroke];
    return [...marks.filter((mark) => !joined.includes(mark)), { box: this.#bounds(strokes), strokes }];
  }

  #bounds(strokes) {
    const [[x, width], [y, height]] = [this.viewer.photo.width, this.viewer.photo.height].map((side, axis) => {
      const edges = strokes.flatMap(({ radius, points }) => points.flatMap((point) => [point[axis] - radius, point[axis] + radius]));
      const first = Math.max(0, Math.floor(Math.min(...edges)));
      return [first, Math.min(side, Math.ceil(Math.max(...edges))) - first];
    });
    return [x, y, width, height];
  }
}
