// One picture of a grid, with its probability and a yes and a no for the parts of the query.

import { go } from "./address.js";
import { yesAndNo } from "./answers.js";
import { fill, make, percent } from "./dom.js";
import { paintOutlines } from "./outlines.js";
import { activePart, parts } from "./reading.js";
import { outlined } from "./stage.js";
import { picture } from "./status.js";
import { threshold } from "./threshold.js";

const ROWS = 3;

function votes(item) {
  const from = Math.max(0, parts().findIndex(({ name }) => name === activePart().name) + 1 - ROWS);
  return parts().slice(from, from + ROWS).map((part) => {
    const classes = [part.name === activePart().name && "active", part.name in item.answers && "known"];
    const buttons = yesAndNo(item, part, "grid", { tabindex: -1 });
    return make(["div", "row", ...classes.filter(Boolean)].join("."), {}, make("span", { title: part.label }, part.whole ? "A match?" : part.label), buttons);
  });
}

/** A picture that was placed `amongMatches` fades once it no longer is one. */
export function paintTile(cell, item, amongMatches) {
  if (cell.dataset.picture !== item.key) {
    const frame = make("div.frame", { title: item.name, onclick: () => go({ image: item.key }) }, picture(item, "small"), make("div.outlines"));
    // The focus goes to the grid, where the keys work, and not to a button that may be replaced.
    const onmousedown = (event) => (event.preventDefault(), cell.closest("#scroller").focus());
    cell.replaceChildren(frame, make("span.badge"), make("div.votes", { onmousedown }));
    cell.dataset.picture = item.key;
  }
  const [frame, badge, rows] = cell.children;
  frame.style.setProperty("--shape", item.shape);
  paintOutlines(frame.lastChild, item.key);
  badge.textContent = item.p === null ? "" : item.p === 1 ? "known" : percent(item.p);
  cell.ariaLabel = `${item.name} ${badge.textContent}`;
  cell.classList.toggle("below", item.p !== null && (amongMatches ? item.p < threshold() : item.p === 0));
  const state = JSON.stringify([item.key, item.answers, parts(), activePart()]);
  if (rows.dataset.state !== state) fill(rows, votes(item));
  rows.dataset.state = state;
}

/** A picture in a list of answers, with the `controls` that change its answer. One with no key is gone. */
export function listedTile(item, text, controls, { badge, open } = {}) {
  const shown = item.key ? picture(item, "small") : make("span.no-picture", {}, `${item.name} is no longer in the folder`);
  const frame = make(open ? "button.frame" : "div.frame", { title: item.name, ...(open && { onclick: open }) }, shown, item.key && item.box && outlined([item.box]));
  const row = make("div.row.known", {}, make("span", {}, text), controls);
  return shapedAs(shown, make("div.tile", { role: "listitem" }, frame, make("span.badge", {}, badge), make("div.votes", {}, row)));
}

/** Tell an element's style the `--shape` of a picture, once that has arrived. */
export function shapedAs(image, element = image) {
  image.addEventListener("load", () => element.style.setProperty("--shape", image.naturalWidth / image.naturalHeight));
  return element;
}
