// The photo on the stage: zoom, pan, and the divider between before and after.

import { $, clamp, say } from "./dom.js";
import { Layer, Patch } from "./layer.js";

const MARGIN = 16; // CSS pixels round a fitted photo
const TAG_ROOM = 140; // CSS pixels that keep Before and After apart over a small photo
const MOST_ZOOM = 32;
const BLOCK_SLACK = 0.25; // down to 80%, a preview still has every pixel

export class Viewer {
  /** The photo's corner on the stage, and the size of one of its pixels, in CSS pixels. */
  x = 0;
  y = 0;
  scale = 1;
  split = 0.5;
  #fitted = true;
  /** Called after the view has moved. */
  onMove = () => {};
  #before = null;
  #after = null;
  #former = null; // the last result that was drawn whole, shown under the new one until that has arrived
  #label = "";
  #scheduled = false;

  constructor() {
    new ResizeObserver(() => this.refit()).observe($("stage"));
  }

  /** Follow a change in the stage's size. */
  refit() {
    if (this.#fitted) this.fit();
    else this.pan(0, 0);
  }

  get width() {
    return $("stage").clientWidth;
  }

  get height() {
    return $("stage").clientHeight;
  }

  /** Show one page of a file, beside a result or a preview if there is one. */
  show(photo, after, label) {
    const redraw = () => this.#redraw();
    if (photo === this.photo && after?.version === this.#after?.version && label === this.#label) return;
    const another = ["id", "width", "height"].some((fact) => photo[fact] !== this.photo?.[fact]);
    if (photo !== this.photo) [this.photo, this.#before, this.#after, this.#former] = [photo, new Layer(photo, 0, redraw), null, null];
    if (!after) this.#after = this.#former = null;
    else if (after.version !== this.#after?.version) {
      this.#after = after.box ? new Patch(this.#before, after, redraw) : new Layer(photo, after.version, redraw);
    }
    this.#label = label;
    $("compare").hidden = !after;
    if (another) this.fit();
    redraw();
  }

  /** The box of the photo that is in view, and how many of its pixels make one of the stage's. */
  viewport() {
    const [[x, y], [right, bottom]] = [this.inPhoto([0, 0]), this.inPhoto([this.width, this.height])];
    return { box: [x, y, right - x, bottom - y], block: Math.max(1, Math.ceil(1 / this.scale - BLOCK_SLACK)) };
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
    this.onMove();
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
      context.clearRect(0, 0, canvas.width, canvas.height);
      if (this.#former !== this.#after) this.#former?.draw(context, view);
      const arrived = this.#after.draw(context, view);
      if (arrived) this.#former = this.#after;
      say("after-label", arrived ? this.#label : "Loading…");
      complete &&= arrived;
    }
    canvas.ariaBusy = !complete;
  }

  #placeOverlays() {
    say("zoom", `${Math.round(this.scale * devicePixelRatio * 100)}%`);
    $("divider").style.left = `${this.split * 100}%`;
    $("compare").style.setProperty("--top", `${Math.max(this.y, 0)}px`);
    $("compare").style.setProperty("--side", `${clamp(this.x, 0, this.width / 2 - TAG_ROOM)}px`);
    const [width, height] = [this.photo.width * this.scale, this.photo.height * this.scale];
    Object.assign($("overlay").style, { left: `${this.x}px`, top: `${this.y}px`, width: `${width}px`, height: `${height}px` });
  }
}
