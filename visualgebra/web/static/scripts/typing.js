// Whose the keys are. After a search they stay with the query box, until the user moves into the view below it.

import { emit } from "./api.js";
import { $ } from "./dom.js";

const FAR = 40; // pixels: a mouse that was only nudged has not moved in

const [input, main, scroller] = [$("#query"), $("main"), $("#scroller")];
let pointer = [0, 0];
let atSearch = null; // where the pointer was at the last search, if the box has not been touched since

/** A touch screen's keyboard would cover the results, and has no keys that answer. */
export function searched() {
  atSearch = pointer;
  if (matchMedia("(hover: none)").matches) input.blur();
}

export function leaveBox() {
  input.blur();
  emit("leave-query");
}

/** A key that means nothing where it was pressed goes on with the query. */
export function typeOn() {
  input.focus();
  input.setSelectionRange(input.value.length, input.value.length);
}

for (const event of ["input", "pointerdown", "focus"]) input.addEventListener(event, () => (atSearch = null));

addEventListener("mousemove", ({ clientX, clientY, target }) => {
  const hasMoved = String(pointer) !== String((pointer = [clientX, clientY]));
  const focused = document.activeElement;
  const isFree = atSearch && Math.hypot(clientX - atSearch[0], clientY - atSearch[1]) > FAR;
  if (!hasMoved || !main.contains(target) || (focused === input && !isFree)) return;
  // In the grid, keys then act on what the mouse points at, and not on a tile that was focused before.
  if (scroller.contains(target)) scroller.focus({ preventScroll: true });
  else if (focused === input) input.blur();
});
