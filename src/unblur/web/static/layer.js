// One picture, drawn from tiles. Only what is in view is fetched, at no more detail than the
// screen can show, so a 24 MP photo costs the browser no more than a small one.

import * as api from "./api.js";
import { clamp } from "./dom.js";

const KEPT_TILES = 256; // of up to 1 MB each; a 5K screen shows at most about 230
const AT_ONCE = 2; // for each of two layers; the browser's other connections stay free for Cancel
const RETRY = 1000; // milliseconds before a failed picture is asked for again

/** Whole device pixels, so that no seam shows between tiles. */
function onCanvas(view, [x0, y0, x1, y1]) {
  const [left, right] = [x0, x1].map((x) => Math.round(view.x + x * view.scale));
  const [top, bottom] = [y0, y1].map((y) => Math.round(view.y + y * view.scale));
  return [left, top, right - left, bottom - top];
}

/** Pictures by their keys, fetched when first wanted, and again after a failure. */
class Bitmaps {
  #arrived = new Map(); // least recently drawn first
  #loading = new Set();
  failed = new Set();

  constructor(onLoad) {
    this.onLoad = onLoad;
  }

  get(key) {
    const bitmap = this.#arrived.get(key);
    if (this.#arrived.delete(key)) this.#arrived.set(key, bitmap);
    return bitmap;
  }

  async fetch(key, request) {
    if (this.#loading.has(key) || this.#loading.size >= AT_ONCE) return;
    this.#loading.add(key);
    try {
      this.#arrived.set(key, await createImageBitmap((await request()).body));
      this.failed.delete(key);
    } catch {
      this.failed.add(key);
      this.onLoad();
      await new Promise((resume) => setTimeout(resume, RETRY));
    }
    this.#loading.delete(key);
    if (this.#arrived.size > KEPT_TILES) this.#arrived.delete(this.#arrived.keys().next().value);
    this.onLoad();
  }
}

/** A preview: one picture of a part of the photo, over the rest as it came. */
export class Patch {
  #bitmaps;

  constructor(before, { version, box }, onLoad) {
    Object.assign(this, { before, version, box });
    this.#bitmaps = new Bitmaps(onLoad);
  }

  draw(context, view) {
    const [x, y, width, height] = this.box;
    const place = onCanvas(view, [x, y, x + width, y + height]);
    const bitmap = this.#bitmaps.get(0);
    if (!bitmap) {
      if (this.#bitmaps.failed.size) context.clearRect(...place);
      this.#bitmaps.fetch(0, () => api.previewPicture(this.before.photo, this.version));
      return false;
    }
    this.before.draw(context, view);
    context.imageSmoothingEnabled = bitmap.width < width || view.scale < 2;
    context.clearRect(...place);
    context.drawImage(bitmap, ...place);
    return true;
  }
}

export class Layer {
  #tiles;

  constructor(photo, version, onLoad) {
    Object.assign(this, { photo, version });
    this.#tiles = new Bitmaps(onLoad);
    // At each level a tile covers twice as much, and at the last, the whole photo.
    this.coarsest = Math.max(0, Math.ceil(Math.log2(Math.max(photo.width, photo.height) / photo.tile)));
  }

  /** Draw what has arrived. `view` is in device pixels. Returns whether nothing is missing. */
  draw(context, view) {
    const { width, height, tile } = this.photo;
    const level = clamp(Math.floor(-Math.log2(view.scale)), 0, this.coarsest);
    const span = tile * 2 ** level;
    const range = (origin, extent, length) => [
      Math.max(0, Math.floor(-origin / view.scale / span)),
      Math.ceil(Math.min(length, (extent - origin) / view.scale) / span),
    ];
    const [left, right] = range(view.x, context.canvas.width, width);
    const [top, bottom] = range(view.y, context.canvas.height, height);
    let complete = true;
    for (let row = top; row < bottom; row++) {
      for (let column = left; column < right; column++) {
        const [x, y] = [column * span, row * span];
        const cell = [x, y, Math.min(x + span, width), Math.min(y + span, height)];
        if (this.#paint(context, view, cell, level)) continue;
        complete = false;
        const key = [level, column, row].join();
        this.#tiles.fetch(key, () => api.tile(this.photo, this.version, level, column, row));
        // A gap is plainly a gap. Other pixels would be taken for the result.
        if (this.#tiles.failed.has(key)) {
          context.clearRect(...onCanvas(view, cell));
          continue;
        }
        for (let coarser = level + 1; coarser <= this.coarsest; coarser++) {
          if (this.#paint(context, view, cell, coarser)) break;
        }
      }
    }
    return complete;
  }

  /** Paint a cell of the photo from the tile that holds it at `level`, if that has arrived. */
  #paint(context, view, [x0, y0, x1, y1], level) {
    const [block, span] = [2 ** level, this.photo.tile * 2 ** level];
    const key = [level, Math.floor(x0 / span), Math.floor(y0 / span)].join();
    const bitmap = this.#tiles.get(key);
    if (!bitmap) return false;
    const source = [x0 % span, y0 % span, x1 - x0, y1 - y0].map((length) => length / block);
    const place = onCanvas(view, [x0, y0, x1, y1]);
    context.imageSmoothingEnabled = level > 0 || view.scale < 2;
    context.clearRect(...place);
    context.drawImage(bitmap, ...source, ...place);
    return true;
  }
}
