// One picture of the grid, with its probability and a yes and a no for the query's concepts.

import { go, threshold } from "./address.js";
import { yesAndNo } from "./answers.js";
import { fill, make, percent } from "./dom.js";
import { activeConcept, concepts } from "./reading.js";
import { picture } from "./status.js";

const ROWS = 3;

function votes(item) {
  const from = Math.max(0, concepts().findIndex(({ name }) => name === activeConcept().name) + 1 - ROWS);
  return concepts().slice(from, from + ROWS).map((concept) => {
    const classes = [concept.name === activeConcept().name && "active", concept.name in item.answers && "known"];
    const buttons = yesAndNo(item, concept, "grid", { tabindex: -1 });
    return make(["div", "row", ...classes.filter(Boolean)].join("."), {}, make("span", {}, concept.label), buttons);
  });
}

export function paintTile(cell, item) {
  if (cell.dataset.picture !== item.key) {
    const frame = make("div.frame", { title: item.name, onclick: () => go({ image: item.key }) }, picture(item, "small"));
    // The focus goes to the grid, where the keys work, and not to a button that may be replaced.
    const onmousedown = (event) => (event.preventDefault(), cell.closest("#scroller").focus());
    fill(cell, frame, make("span.badge"), make("div.votes", { onmousedown }));
    cell.dataset.picture = item.key;
  }
  const [, badge, rows] = cell.children;
  badge.textContent = item.p === null ? "" : item.p === 1 ? "known" : percent(item.p);
  cell.ariaLabel = `${item.name} ${badge.textContent}`;
  cell.classList.toggle("below", item.p !== null && item.p < threshold());
  // Buttons that have not changed are left alone, so that a click on one is never lost.
  const state = JSON.stringify([item.key, item.answers, concepts(), activeConcept()]);
  if (rows.dataset.state !== state) fill(rows, votes(item));
  rows.dataset.state = state;
}
