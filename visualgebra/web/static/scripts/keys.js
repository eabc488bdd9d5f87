// The keyboard. A key presses the visible button that has it as its `data-key`.

import { address } from "./address.js";
import { emit } from "./api.js";
import { answerInDetail, undoInDetail } from "./detail.js";
import { $, make, sheet } from "./dom.js";
import { choosePart, partOfKey } from "./reading.js";
import { answerInGrid, undoInGrid } from "./search.js";
import { typeOn } from "./typing.js";

const KEYS = [
  ["/", "Edit the query; Tab completes, and ↓ or the mouse moves on to the pictures"],
  ["← ↑ ↓ →", "Move among the pictures; Enter opens one"],
  ["0 – 9", "Choose what to answer for: 0 is the whole query, and the others are its parts"],
  ["Y N", "The picture shows that, or does not"],
  ["U", "Undo"],
  ["R", "Show the new order"],
  ["B", "Show or hide the boxes of the objects that matched"],
  ["L", "More like the open picture, or the object chosen in it"],
];
const QUERIES = [
  ["dog AND NOT (cat OR car)", "Logic, with brackets"],
  ["red car", "One thing that is both"],
  ["two dogs", "How many"],
  ["cup left of laptop", "Where"],
  ["AT LEAST 2 OF (cup, fork, bowl)", "Some of several"],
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
  const button = buttons.find((each) => each.dataset.key === key && !each.disabled && each.checkVisibility());
  if (button) button.click();
  else if (key === "/" && !inDetail) $("#query").focus(), $("#query").select();
  else if (key === "u" && (inDetail || address.view === "search")) (inDetail ? undoInDetail : undoInGrid)();
  else if (key === "ArrowDown" && event.target === document.body && address.view === "search") emit("leave-query");
  else if (/^[0-9]$/.test(key)) choosePart(partOfKey(Number(key)));
  else if (/^[yn]$/.test(key) && inDetail) answerInDetail(key === "y");
  else if (!(/^[yn]$/.test(key) && address.view === "search" && answerInGrid(key === "y"))) {
    const pressesButton = key === " " && event.target.matches("button, a, summary");
    const isText = key.length === 1 && !undoing && !pressesButton && !event.defaultPrevented;
    const isEarly = /^[yn]$/.test(key) && ["teach", "audit", "check"].includes(address.view); // for a question yet to show
    return void (isText && !inDetail && !isEarly && typeOn());
  }
  event.preventDefault();
});

$("#show-help").addEventListener("click", () => {
  const list = (tag, rows) => make("dl", {}, rows.map(([term, text]) => [make("dt", {}, make(tag, {}, term)), make("dd", {}, text)]));
  sheet("Help", make("h3", {}, "Queries"), list("code", QUERIES), make("h3", {}, "Keys"), list("kbd", KEYS));
});
