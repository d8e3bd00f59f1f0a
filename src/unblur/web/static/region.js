// The part of the photo that the blur is estimated from.

import { $, ARROWS, clamp, say } from "./dom.js";

const SMALLEST = 16; // pixels of the photo
const KEY_STEP = 16; // CSS pixels

export class Region {
  /** [x, y, width, height] in the photo, or null to let unblur choose. */
  box = null;
  selecting = false;
  #corner = null;

  constructor(viewer) {
    this.viewer = viewer;
    $("select").onclick = (event) => {
      this.select(!this.selecting);
      // From the keyboard there is no drag, so start with a box to move.
      if (this.selecting && event.detail === 0) this.#offer();
    };
    $("clear").onclick = () => this.clear();
    $("region").onkeydown = (event) => this.#key(event);
    addEventListener("keydown", (event) => event.key === "Escape" && this.selecting && this.clear());
  }

  select(selecting) {
    this.selecting = selecting;
    $("select").ariaPressed = selecting;
    $("stage").classList.toggle("selecting", selecting);
    if (selecting) $("stage").scrollIntoView({ block: "nearest" });
    say("help", selecting
      ? "Drag over clear edges, or use the arrow keys, with Shift to resize"
      : "Scroll to zoom, drag to pan");
  }

  clear() {
    this.select(false);
    this.#set(null);
  }

  begin(corner) {
    this.#corner = corner;
  }

  drag([x, y]) {
    const [left, top] = this.#corner;
    this.#set([Math.min(x, left), Math.min(y, top), Math.abs(x - left), Math.abs(y - top)]);
  }

  #offer() {
    const { viewer } = this;
    if (!this.box) {
      this.begin(viewer.inPhoto([viewer.width / 4, viewer.height / 4]));
      this.drag(viewer.inPhoto([(viewer.width * 3) / 4, (viewer.height * 3) / 4]));
    }
    $("region").focus();
  }

  #key(event) {
    if (event.key === "Enter") $("estimate").click();
    else if (event.key === "Delete" || event.key === "Backspace") this.clear();
    else if (event.key in ARROWS) {
      const step = Math.ceil(KEY_STEP / this.viewer.scale);
      const [right, down] = ARROWS[event.key].map((way) => way * step);
      const [x, y, width, height] = this.box;
      this.#set(event.shiftKey ? [x, y, width + right, height + down] : [x + right, y + down, width, height]);
    } else return;
    event.preventDefault();
  }

  #set(box) {
    this.box = box && this.#inside(box);
    this.viewer.frame($("region"), this.box);
    const [x, y, width, height] = this.box ?? [];
    say("region-facts", box
      ? `From ${width} × ${height} px at ${x}, ${y}.`
      : "If only your subject is blurred, select it.");
    say("estimate", box ? "Use this region" : "Estimate again");
    $("clear").disabled = !box;
  }

  #inside([x, y, across, down]) {
    const { width, height } = this.viewer.photo;
    [across, down] = [clamp(across, SMALLEST, width), clamp(down, SMALLEST, height)];
    return [clamp(x, 0, width - across), clamp(y, 0, height - down), across, down];
  }
}
