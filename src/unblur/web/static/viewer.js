// The photo on the stage: zoom, pan, and the divider between before and after.

import { $, clamp, say } from "./dom.js";
import { Layer } from "./layer.js";

const MARGIN = 16; // CSS pixels round a fitted photo
const TAG_ROOM = 140; // CSS pixels that keep Before and After apart over a small photo
const MOST_ZOOM = 32;

export class Viewer {
  /** The photo's corner on the stage, and the size of one of its pixels, in CSS pixels. */
  x = 0;
  y = 0;
  scale = 1;
  split = 0.5;
  #fitted = true;
  #frames = new Map();
  #before = null;
  #after = null;
  #former = null; // the last result, shown under the new one until that has arrived
  #scheduled = false;

  constructor() {
    new ResizeObserver(() => (this.#fitted ? this.fit() : this.pan(0, 0))).observe($("stage"));
  }

  get width() {
    return $("stage").clientWidth;
  }

  get height() {
    return $("stage").clientHeight;
  }

  /** Show one page of a file, with its result of that version, or with none for version 0. */
  show(photo, version) {
    const layer = (version) => new Layer(photo, version, () => this.#redraw());
    const another = ["id", "width", "height"].some((fact) => photo[fact] !== this.photo?.[fact]);
    if (photo !== this.photo) [this.photo, this.#before, this.#after] = [photo, layer(0), null];
    if (version !== this.#after?.version) {
      [this.#former, this.#after] = [this.#after, version ? layer(version) : null];
    }
    $("compare").hidden = !version;
    if (another) this.fit();
    this.#redraw();
  }

  /** Keep an element over the photo's [x, y, width, height], or hide it for null. */
  frame(element, box) {
    element.hidden = !box;
    this.#frames.set(element, box);
    this.#redraw();
  }

  /** The place in the photo that is under a point of the stage. */
  inPhoto([x, y]) {
    return [
      clamp(Math.round((x - this.x) / this.scale), 0, this.photo.width),
      clamp(Math.round((y - this.y) / this.scale), 0, this.photo.height),
    ];
  }

  fit() {
    if (!this.photo) return;
    this.zoomTo(this.#fittingScale());
    this.#fitted = true;
  }

  /** One pixel of the photo to one of the screen. */
  actual() {
    this.zoomTo(1 / devicePixelRatio);
  }

  zoomBy(factor, centre) {
    this.zoomTo(this.scale * factor, centre);
  }

  zoomTo(wanted, [x, y] = [this.width / 2, this.height / 2]) {
    const scale = clamp(wanted, Math.min(this.#fittingScale(), 1 / devicePixelRatio), MOST_ZOOM);
    const growth = scale / this.scale - 1;
    this.scale = scale;
    this.#fitted = false;
    this.pan((this.x - x) * growth, (this.y - y) * growth);
  }

  /** Move the photo, but never off the stage. A side that fits stays in the middle. */
  pan(right, down) {
    const place = (wanted, spare) => (spare > 0 ? spare / 2 : clamp(wanted, spare, 0));
    this.x = place(this.x + right, this.width - this.photo.width * this.scale);
    this.y = place(this.y + down, this.height - this.photo.height * this.scale);
    this.#redraw();
  }

  divide(split) {
    this.split = clamp(split, 0, 1);
    $("divider").ariaValueNow = Math.round(this.split * 100);
    this.#redraw();
  }

  #fittingScale() {
    const room = (side) => Math.max(side - 2 * MARGIN, 1);
    return Math.min(room(this.width) / this.photo.width, room(this.height) / this.photo.height);
  }

  #redraw() {
    $("canvas").ariaBusy = true;
    if (this.#scheduled) return;
    this.#scheduled = true;
    requestAnimationFrame(() => {
      this.#scheduled = false;
      this.#draw();
      this.#placeOverlays();
    });
  }

  #draw() {
    const [canvas, ratio] = [$("canvas"), devicePixelRatio];
    canvas.width = Math.round(this.width * ratio); // which also clears it
    canvas.height = Math.round(this.height * ratio);
    const context = canvas.getContext("2d");
    const view = { x: this.x * ratio, y: this.y * ratio, scale: this.scale * ratio };
    let complete = this.#before.draw(context, view);
    if (this.#after) {
      context.rect(Math.round(canvas.width * this.split), 0, canvas.width, canvas.height);
      context.clip();
      this.#former?.draw(context, view);
      if (this.#after.draw(context, view)) this.#former = null;
      else complete = false;
    }
    canvas.ariaBusy = !complete;
  }

  #placeOverlays() {
    say("zoom", `${Math.round(this.scale * devicePixelRatio * 100)}%`);
    $("divider").style.left = `${this.split * 100}%`;
    $("compare").style.setProperty("--top", `${Math.max(this.y, 0)}px`);
    $("compare").style.setProperty("--side", `${clamp(this.x, 0, this.width / 2 - TAG_ROOM)}px`);
    for (const [element, box] of this.#frames) {
      if (!box) continue;
      const [x, y, width, height] = box.map((length) => length * this.scale);
      Object.assign(element.style, {
        left: `${this.x + x}px`,
        top: `${this.y + y}px`,
        width: `${width}px`,
        height: `${height}px`,
      });
    }
  }
}
