// The keyboard. A key presses the visible button that has it as its `data-key`.

import { address } from "./address.js";
import { undo } from "./answers.js";
import { answerInDetail } from "./detail.js";
import { $, make, sheet } from "./dom.js";
import { chooseConcept, concepts } from "./reading.js";
import { answerInGrid } from "./search.js";

const KEYS = [
  ["/", "Edit the query; Tab completes, and ↓ moves to the pictures"],
  ["← ↑ ↓ →", "Move among the pictures; Enter opens one"],
  ["1 – 9", "Choose a concept of the query"],
  ["Y N", "The picture shows that concept, or does not"],
  ["U", "Undo"],
  ["R", "Show the new order"],
  ["L", "More like the open picture"],
];
const QUERIES = [
  ["dog AND NOT (cat OR car)", "Logic, with brackets"],
  ["red car", "One thing that is both"],
  ["AT LEAST 2 OF (cup, fork, bowl)", "Counting"],
  ['path="trips/*" AND taken >= 2024-06', "Facts of the file"],
];

addEventListener("keydown", (event) => {
  const undoing = (event.ctrlKey || event.metaKey) && event.key === "z" && !event.shiftKey;
  const typing = event.target.matches("input:not([type=range]), select");
  if (typing || $("#sheet").open || (!undoing && (event.ctrlKey || event.metaKey || event.altKey))) return;
  const key = undoing ? "u" : event.key.length === 1 ? event.key.toLowerCase() : event.key;
  if (event.repeat && key.length === 1) return; // a held key must not answer for pictures unseen
  const inDetail = $("#detail").open;
  const buttons = [...(inDetail ? $("#detail") : document).querySelectorAll("[data-key]")];
  const button = buttons.find((each) => each.dataset.key === key && each.checkVisibility());
  if (button) button.click();
  else if (key === "/" && !inDetail) $("#query").focus(), $("#query").select();
  else if (key === "u" && inDetail) undo();
  else if (/^[1-9]$/.test(key)) chooseConcept(concepts()[key - 1]);
  else if (/^[yn]$/.test(key) && address.view === "search") (inDetail ? answerInDetail : answerInGrid)(key === "y");
  else return;
  event.preventDefault();
});

$("#show-help").addEventListener("click", () => {
  const list = (tag, rows) => make("dl", {}, rows.map(([term, text]) => [make("dt", {}, make(tag, {}, term)), make("dd", {}, text)]));
  sheet("Help", make("h3", {}, "Queries"), list("code", QUERIES), make("h3", {}, "Keys"), list("kbd", KEYS));
});
