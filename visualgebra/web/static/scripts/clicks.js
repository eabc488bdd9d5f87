// No click is lost or doubled. A button is not replaced while it is held down, and a double click counts once.

const DOUBLE = 500; // milliseconds

const postponed = new Map(); // by element, its newest change
let held = null;
let lastClick = 0;

function release() {
  const changes = [...postponed.values()];
  held = null;
  postponed.clear();
  for (const change of changes) change();
}

/** Make a change to an element now, or as soon as the button in it that is being pressed has had its click. */
export function unlessHeld(element, change) {
  if (held && element.contains(held)) postponed.set(element, change);
  else change();
}

addEventListener("pointerdown", (event) => (held = event.button ? null : event.target.closest?.("button, a")), true);
addEventListener("pointercancel", release, true);
addEventListener("pointerup", () => {
  const pressed = held;
  setTimeout(() => held === pressed && release(), 100); // a press that ended elsewhere has no click
}, true);

// What lies under the pointer at the second click may be another picture, or the opposite action.
addEventListener("click", (event) => {
  const button = event.target.closest?.("button");
  const doubled = event.detail > 1 && event.timeStamp - lastClick < DOUBLE;
  if (doubled && button && !button.hasAttribute("data-repeats")) event.preventDefault(), event.stopPropagation();
  else lastClick = event.timeStamp;
  release();
}, true);
