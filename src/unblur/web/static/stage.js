// Draws the photo, what lies over it, and the tools under it, from the state.

import { $, children, enable, say, show } from "./dom.js";
import { marksOf } from "./marker.js";
import { afterLabel, boxText, counted } from "./words.js";

const WHOLE = 0.99; // a preview that covers this share of the photo needs no frame

export function drawStage(viewer, photo, view) {
  const { sheet, preview, result } = view;
  viewer.show(sheet, preview ?? result, afterLabel(view));
  show("previewed", preview && preview.box[2] * preview.box[3] < WHOLE * sheet.width * sheet.height);
  if (preview) place($("previewed"), preview.box, sheet);

  const outlines = photo.mode === "parts" ? [] : (result?.parts ?? []);
  children("outlines", outlines.length, "outline").forEach((frame, n) => {
    frame.classList.toggle("restored", outlines[n].restored && result.strength > 0);
    place(frame, outlines[n].box, sheet);
  });
  drawMarks(photo, view);

  show("pages", photo.pages.length > 1);
  say("page-count", `of ${photo.pages.length}`);
  $("page").max = photo.pages.length;
  if (document.activeElement !== $("page")) $("page").value = photo.page + 1;
}

function place(element, [x, y, width, height], sheet) {
  const [across, down] = [sheet.width, sheet.height].map((side) => (length) => `${(100 * length) / side}%`);
  Object.assign(element.style, { left: across(x), top: down(y), width: across(width), height: down(height) });
}

function drawMarks(photo, { sheet, connected }) {
  const { mode, tool } = photo;
  const marks = marksOf(photo);
  children("marks", marks.length, "mark").forEach((frame, n) => {
    frame.classList.toggle("brushed", marks[n].strokes.length > 0);
    frame.ariaLabel = `${mode === "region" ? "The region" : `Part ${n + 1}`}, ${boxText(marks[n].box)}`;
    place(frame, marks[n].box, sheet);
  });
  const strokes = marks.flatMap((mark) => mark.strokes);
  $("paint").setAttribute("viewBox", `0 0 ${sheet.width} ${sheet.height}`);
  children("strokes", strokes.length, "stroke").forEach((drawing, n) => {
    const { radius, points } = strokes[n];
    drawing.firstElementChild.setAttribute("points", [points[0], ...points].join(" "));
    drawing.firstElementChild.setAttribute("stroke-width", 2 * radius);
  });

  $("stage").dataset.tool = tool ?? "";
  $("select").ariaPressed = mode === "region";
  $("only").ariaPressed = mode === "parts";
  show("marking", mode);
  show("part-tools", mode === "parts");
  $("box").ariaPressed = tool === "box";
  $("brush").ariaPressed = tool === "brush";
  show("brush-size", tool === "brush");
  say("use-marks", mode === "region" ? "Use this region" : "Restore these parts");
  say("clear", mode === "region" ? "Clear region" : "Clear parts");
  enable("use-marks", marks.length && connected);
  enable("clear", marks.length);
  say("marks-help", help(mode, marks));
}

function help(mode, marks) {
  if (mode === "region") return marks.length ? `Selected: ${boxText(marks[0].box)}.` : "Drag over clear edges that show the blur.";
  return marks.length ? `${counted(marks.length, "part")} marked. The rest will not change.` : "Mark each blurred part. The rest will not change.";
}
