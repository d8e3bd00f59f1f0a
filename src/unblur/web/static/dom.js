// Small things that every module needs.

export const $ = (id) => document.getElementById(id);

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** The direction, across and down, of each arrow key. */
export const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** Set an element's text only if it differs, or a screen reader would say it at every poll. */
export function say(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text;
}
