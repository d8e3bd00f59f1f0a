// What the page says about a job or a result.

const VERDICTS = { deblurred: "Blur removed", sharp: "Already sharp", uncertain: "Not sure about this one" };
const COUNTED = { deblurred: "restored", sharp: "already sharp", uncertain: "unsure" };
const QUALITIES = { debid: "Best quality", ensemble: "Balanced", fast: "Fastest" };
const JOBS = { estimate: "Removing the blur", apply: "Applying your blur", adjust: "Changing the strength" };
const SEE_ELSEWHERE = "If one part still looks blurred, mark it, or type the blur that you see.";

export const capitalised = (text) => text.replace(/^(?!unblur)./, (letter) => letter.toUpperCase());

/** The library's messages are written for the middle of a line. */
export const sentence = (text) => capitalised(text).replace(/[^.?…]$/, "$&.");

/** The command line's boxes are outlined here. */
const onThePage = (text) => text.replace(/--only [\d,]+( --only [\d,]+)*/, "restoring what is outlined");

export const counted = (count, thing) => `${count} ${thing}${count === 1 ? "" : "s"}`;

export const boxText = ([x, y, width, height]) => `${width} × ${height} px at ${x}, ${y}`;

const typedText = ({ shape, size, angle }) => `${shape}:${size}${shape === "line" ? `@${angle}` : ""}`;

const isOriginal = (result) => result.status === "deblurred" && result.strength === 0;

/** The status, which sets a colour, with its heading and its message. */
export function headline(photo, { job, running, preview, result, typing, connected }) {
  const lost = job?.state === "running" ? "its job" : "its results";
  if (photo.gone) return ["failed", "This photo is gone", `unblur was restarted, so the photo and ${lost} are gone.`];
  if (!connected) return ["failed", "No answer from unblur", "Trying again. Check that “unblur serve” is still running."];
  if (typing) {
    const subject = preview?.recipe.typed ? `This is ${typedText(preview.recipe.typed)}` : "It is being tried";
    return ["running", "Only a preview", `${subject} on what is in view. Apply it to get a result.`];
  }
  if (running) return ["running", JOBS[job.kind], sentence(job.note ?? "")];
  if (result && isOriginal(result)) return ["idle", "The original", "At strength 0 nothing is changed."];
  if (result?.recipe.typed && result.status === "deblurred") {
    return ["idle", "Typed blur applied", "Only you can tell whether it is the right one. Rings mean that it is too large."];
  }
  if (result) {
    const advice = result.status === "sharp" ? ` ${SEE_ELSEWHERE}` : "";
    return [result.status, VERDICTS[result.status], sentence(onThePage(result.message)) + advice];
  }
  const heading = { cancelled: "Cancelled", failed: "That did not work" }[job?.state] ?? "No result yet";
  return [job?.state === "failed" ? "failed" : "idle", heading, "Estimate the blur, type it, or load it."];
}

/** Where a result's blur came from. */
export function origin({ recipe, file }) {
  if (file) return `From ${file}`;
  const source = recipe.typed ? `Typed ${typedText(recipe.typed)}` : (QUALITIES[recipe.method] ?? recipe.method);
  if (recipe.only.length) return `${source}, on ${counted(recipe.only.length, "part")}`;
  return recipe.region ? `${source}, from ${boxText(recipe.region)}` : source;
}

/** The same as a line of its own, where a quality's name alone would be a riddle. */
export const originLine = (result) => `${result.file || result.recipe.typed ? "" : "Quality: "}${origin(result)}.`;

export const afterLabel = ({ preview, result }) => {
  if (preview) return preview.recipe.typed ? "Preview" : "Quick preview";
  return result?.status === "deblurred" && result.strength ? "After" : "Unchanged";
};

export function resultName(result) {
  const verdict = result.adjustable ? "deblurred" : result.status;
  return `${capitalised(COUNTED[verdict])} · ${origin(result)}`;
}

export function stackSummary(pages, { verdicts, strength }) {
  const name = (status) => (status === "deblurred" && !strength ? "unchanged" : COUNTED[status]);
  return `${pages} pages: ${Object.entries(verdicts).map(([status, count]) => `${count} ${name(status)}`).join(", ")}.`;
}

export function partsSummary(parts) {
  const left = parts.filter(({ restored }) => !restored).length;
  const restored = parts.length > left ? `${counted(parts.length - left, "part")} restored, in green.` : "";
  return `${restored} ${left ? `${counted(left, "part")} left unchanged, in dashes.` : ""}`.trim();
}

export function stretchNote([black, white]) {
  const [from, to] = [black, white].map((value) => Number(value.toPrecision(5)));
  return `Shown stretched, from ${from} as black to ${to} as white. A TIFF download keeps the values.`;
}

export function clock(seconds) {
  return `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;
}
