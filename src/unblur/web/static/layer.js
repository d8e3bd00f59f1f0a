// One picture, drawn from tiles. Only what is in view is fetched, at no more detail than the
// screen can show, so a 24 MP photo costs the browser no more than a small one.

import * as api from "./api.js";
import { clamp } from "./dom.js";

const KEPT_TILES = 256; // of up to 1 MB each; a 5K screen shows at most about 230
const AT_ONCE = 2; // for each of two layers; the browser's other connections stay free for Cancel

export class Layer {
  #tiles = new Map(); // least recently drawn first; null where there is nothing to draw yet
  #loading = 0;

  constructor(photo, version, onLoad) {
    Object.assign(this, { photo, version, onLoad });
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
        this.#fetch(level, column, row);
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
    this.#tiles.delete(key);
    this.#tiles.set(key, bitmap);
    const source = [x0 % span, y0 % span, x1 - x0, y1 - y0].map((length) => length / block);
    // Whole device pixels, so that no seam shows between tiles.
    const [left, right] = [x0, x1].map((x) => Math.round(view.x + x * view.scale));
    const [top, bottom] = [y0, y1].map((y) => Math.round(view.y + y * view.scale));
    context.imageSmoothingEnabled = level > 0 || view.scale < 2;
    context.clearRect(left, top, right - left, bottom - top);
    context.drawImage(bitmap, ...source, left, top, right - left, bottom - top);
    return true;
  }

  async #fetch(level, column, row) {
    const key = [level, column, row].join();
    if (this.#tiles.has(key) || this.#loading >= AT_ONCE) return;
    this.#tiles.set(key, null);
    this.#loading++;
    try {
      const response = await api.tile(this.photo.id, this.version, this.photo.page, level, column, row);
      this.#tiles.set(key, await createImageBitmap(await response.blob()));
    } catch {
      // A newer result has replaced this one, or the server is gone: the next poll says which.
    }
    this.#loading--;
    if (this.#tiles.size > KEPT_TILES) this.#tiles.delete(this.#tiles.keys().next().value);
    this.onLoad();
  }
}
