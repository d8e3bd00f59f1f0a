// Small things that every module needs.

export const $ = (id) => document.getElementById(id);

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** The direction, across and down, of each arrow key. */
export const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** Set an element's text only if it differs, or a screen reader would say it at every poll. */
export function say(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text;
}

export function show(id, visible) {
  $(id).hidden = !visible;
}

/** Unlike `disabled`, this leaves the keyboard's focus on the button. */
export function enable(id, enabled) {
  $(id).ariaDisabled = !enabled;
}
addEventListener("click", (event) => event.target.ariaDisabled === "true" && event.stopPropagation(), true);

/** Fill a list with [value, label] pairs, unless it has them: that would close it while open. */
export function offer(id, choices, chosen = $(id).value) {
  const present = [...$(id).options].map((option) => [option.value, option.textContent]);
  if (String(present) !== String(choices)) $(id).replaceChildren(...choices.map(([value, label]) => new Option(label, value)));
  $(id).selectedIndex = Math.max(0, choices.findIndex(([value]) => String(value) === String(chosen)));
}

/** Give an element `count` children, keeping those that it has, and so their focus. */
export function children(id, count, template) {
  while ($(id).children.length > count) $(id).lastElementChild.remove();
  while ($(id).children.length < count) $(id).append($(template).content.firstElementChild.cloneNode(true));
  return [...$(id).children];
}
