// The search view. After an answer the numbers change at once, but the pictures keep their places while the
// pointer or the keyboard is among them.

import { address, go, threshold } from "./address.js";
import { answer } from "./answers.js";
import { emit, newestOnly, on } from "./api.js";
import { $, counted, fill, make, notice, number, percent, spinner, toast } from "./dom.js";
import { Grid } from "./grid.js";
import { Pages } from "./pages.js";
import { activeConcept, concepts } from "./reading.js";
import { status } from "./status.js";
import { drawThreshold, matches } from "./threshold.js";
import { paintTile } from "./tile.js";

const scroller = $("#scroller");
const search = newestOnly();
let latest = null; // the newest ranking
let placed = null; // the ranking whose order is on the screen
let pages = null;
let coming = null; // the pages that will replace them

const grid = new Grid(scroller, (cell, position) => {
  const item = pages?.at(position);
  if (item) paintTile(cell, item);
});

export const ranking = () => latest;

/** The picture so many places from another, if the grid has it. */
export function neighbour(key, step) {
  const [position] = pages?.find(key) ?? [];
  if (position === undefined || position + step < 0 || position + step >= grid.length) return undefined;
  return pages.at(position + step);
}

export function focusPicture(key) {
  if (address.view === "search") grid.focus(pages?.find(key)[0]);
}

function showNotice(content) {
  $("#empty").hidden = !content;
  scroller.hidden = Boolean(content);
  fill($("#empty"), content);
}

function nothingMatches() {
  if (!latest.closest) return notice("No picture matches", "Loosen the query: drop a part, or try OR in place of AND.");
  const lower = make("button.primary", { onclick: () => go({ p: latest.closest }) }, "Show the closest");
  const text = `The best is ${percent(latest.best)}. Try other words, or mark the right ones among the closest.`;
  return notice(`No picture reaches ${percent(threshold())}`, text, lower);
}

function draw() {
  const count = matches(latest);
  const rest = latest.counts ? `${count === 1 ? "match" : "matches"} of ${number(latest.images)}` : "pictures";
  fill($("#count"), make("strong", {}, number(count)), ` ${rest}`);
  drawThreshold(latest);
  $("#rerank").hidden = placed === latest;
  showNotice(matches(placed) ? null : nothingMatches());
  grid.resize(matches(placed));
  grid.repaint();
  if (status.skipped) $("#count").append(`; ${counted(status.skipped, "file")} could not be read`);
  if (grid.reach < grid.length) $("#count").append(`; the grid has the first ${counted(grid.reach, "picture")}`);
}

function failed(error) {
  if (error.status === 410) run(); // the server keeps only its newest rankings
  else toast(error.message, { failed: true });
}

/** Put the pictures in the order of a ranking, once those in view have arrived. */
async function place(order) {
  const names = concepts().map(({ name }) => name);
  const next = new Pages(order.id, latest.id, names, { loaded: () => grid.repaint(), failed });
  coming = next;
  try {
    await next.fetch(Math.floor(scroller.scrollTop / (grid.pitch ?? 1)) * (grid.columns ?? 0));
  } catch (error) {
    if (coming === next) failed(error);
    return;
  }
  if (coming !== next) return;
  [placed, pages, coming] = [order, next, null];
  $("#search").ariaBusy = false;
  draw();
}

function inUse() {
  const touched = matchMedia("(hover: none)").matches && scroller.contains(document.activeElement);
  return touched || Boolean(address.image || scroller.matches(":hover") || scroller.querySelector(".tile:focus-visible"));
}

/** `keep` is for the same query after a change, when the grid may be in use. */
async function run({ keep = false } = {}) {
  if (!status.usable || address.view !== "search") return;
  if (!keep) {
    $("#search").ariaBusy = true;
    [latest, coming] = [null, null];
    if (!placed) showNotice(notice("Searching", "The first search with words loads the text model.", spinner()));
  }
  try {
    const found = await search("search", { query: address.q, keep: keep ? placed?.id : null });
    const fresh = !latest;
    if (found.id === latest?.id) return;
    latest = found;
    emit("notes", found.notes);
    if (fresh) [scroller.scrollTop, grid.current] = [0, 0];
    await place(!fresh && placed?.query === found.query && inUse() ? placed : found);
  } catch (error) {
    [latest, placed, pages, coming] = [null, null, null, null];
    grid.resize(0);
    $("#search").ariaBusy = false;
    $("#threshold").hidden = $("#rerank").hidden = true;
    fill($("#count"));
    showNotice(notice("This query cannot run", error.message));
  }
}

const rerank = () => latest && placed !== latest && place(latest);

/** Y and N answer for the picture with the keyboard's focus, or else the one under the pointer. */
export function answerInGrid(value) {
  const cell = scroller.querySelector(".tile:focus-visible") ?? scroller.querySelector(".tile:hover");
  const item = cell && pages.at(grid.positionOf(cell));
  if (item && activeConcept()) answer(item, activeConcept(), value, "grid");
}

scroller.addEventListener("keydown", (event) => {
  const item = ["Enter", " "].includes(event.key) && event.target !== scroller && pages?.at(grid.current);
  if (!item) return;
  event.preventDefault();
  go({ image: item.key });
});
scroller.addEventListener("pointerleave", (event) => {
  if (event.pointerType === "mouse" && !address.image && !$("#rerank").contains(event.relatedTarget)) rerank();
});
$("#rerank").addEventListener("click", rerank);

on("address", (changed) => {
  if (changed.has("q") || changed.has("view")) run();
  else if (changed.has("p") && latest && placed) rerank() || draw();
});
on("concepts", () => {
  const names = concepts().map(({ name }) => name);
  if (latest && String(names) !== String((coming ?? pages)?.concepts)) place(coming?.order === latest.id || !placed ? latest : placed);
  else grid.repaint();
});
on("answered", ({ key, concept, value }) => {
  const [, item] = pages?.find(key) ?? [];
  if (item && value === null) delete item.answers[concept];
  else if (item) item.answers[concept] = value;
  grid.repaint();
  run({ keep: true });
});
on("usable", () => run());
on("changed", () => run({ keep: true }));
on("leave-query", () => grid.focus());
