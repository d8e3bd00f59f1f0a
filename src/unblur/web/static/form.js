// The controls that say what the next job should do. They make no claim about a result.

import { $, say, show } from "./dom.js";
import { shown } from "./state.js";

/** What every job is told. At strength 0 there would be nothing to see of a new blur. */
export function recipe() {
  return {
    method: $("method").value,
    strength: shown().strength || 1,
    gamma: $("tone").value === "power" ? $("gamma").value : $("tone").value,
    kernel_size: $("kernel-size").value || null,
  };
}

export const typedBlur = () => ({ shape: $("shape").value, size: $("size").valueAsNumber, angle: $("angle").valueAsNumber });

const SIZE_NAMES = { disc: "Diameter", line: "Length", gaussian: "Sigma" };

function label() {
  const { shape, size, angle } = typedBlur();
  say("size-name", SIZE_NAMES[shape]);
  show("angle-row", shape === "line");
  show("gamma-row", $("tone").value === "power");
  [$("size-number").value, $("angle-number").value] = [size, angle];
}

/** Call `changed` whenever the typed blur does, or its tone curve during a preview. */
export function connectForm(changed) {
  const typed = () => {
    label();
    changed();
  };
  $("shape").onchange = typed;
  $("tone").onchange = $("gamma").onchange = () => (shown().typing ? typed() : label());
  for (const id of ["size", "angle"]) {
    $(id).oninput = typed;
    $(`${id}-number`).onchange = ({ target }) => {
      if (target.value) $(id).value = target.value;
      typed();
    };
  }
  label();
}
