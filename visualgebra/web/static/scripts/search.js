// The search view. After an answer the numbers change at once, but the pictures keep their places while the
// pointer or the keyboard is among them.

import { address, go } from "./address.js";
import { answer, canUndo, showAnswer, undo } from "./answers.js";
import { emit, newestOnly, on } from "./api.js";
import { expand } from "./collapse.js";
import { $, counted, fill, make, notice, number, sentence, spinner, toast } from "./dom.js";
import { Grid } from "./grid.js";
import { Pages, RETRY } from "./pages.js";
import { activePart, offeredQueries, parts, readingOf } from "./reading.js";
import { status } from "./status.js";
import { drawThreshold, matches, thresholdKnown, thresholdText } from "./threshold.js";
import { paintTile } from "./tile.js";

const FEW = 40; // under so many matches, as many of the nearest other pictures follow them

const scroller = $("#scroller");
const search = newestOnly();
let latest = null; // the newest ranking
let placed = null; // the ranking whose order is on the screen
let pages = null;
let coming = null; // the pages that will replace them
let shown = Promise.withResolvers(); // settles once the query's first pictures are in place

const grid = new Grid(scroller, (cell, position) => {
  const item = pages?.at(position);
  if (item) paintTile(cell, item, position < grid.cut);
});

export const ranking = () => latest;

export const pictureInGrid = (key) => pages?.find(key)[1];

/** Resolves to the picture so many places from another, if there is one. */
export async function neighbour(key, step) {
  await shown.promise;
  const [from, total] = [pages, placed?.total];
  const position = from && ((await from.positionOf(key)) ?? -1);
  const end = position < grid.length ? grid.length : total;
  return from && position + step >= 0 && position + step < end ? from.itemAt(position + step) : undefined;
}

export function focusPicture(key) {
  if (address.view === "search") grid.focus(pages?.find(key)[0]);
}

function showNotice(content) {
  $("#empty").hidden = !content;
  scroller.hidden = Boolean(content);
  fill($("#empty"), content);
}

const isOnScreen = ({ query, asked }) => query === address.q && ["grid", "picture"].includes(asked);

function draw() {
  const [count, cut] = [matches(latest), matches(placed)];
  const rest = latest.counts ? `${count === 1 ? "match" : "matches"} of ${number(latest.images)}` : "pictures";
  fill($("#count"), make("strong", {}, number(count)), ` ${rest}`);
  drawThreshold(latest);
  $("#rerank").hidden = placed === latest;
  const ruledOut = "Facts or your answers rule out every one. Drop a part of the query, or try OR in place of AND.";
  showNotice(placed.total ? null : notice("No picture matches", sentence(placed.why_empty ?? ruledOut), offeredQueries()));
  $("#divider").textContent = cut ? `The nearest under ${thresholdText()}` : `No picture reaches ${thresholdText()}. These come nearest`;
  grid.resize(cut < FEW ? Math.min(placed.total, cut + FEW) : cut, cut, pages.shapes);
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
  const names = parts().map(({ name }) => name);
  const shapes = order.id === pages?.order ? pages.shapes : new Map();
  const next = new Pages(order.id, latest.id, names, { shapes, repaint: () => (grid.arrange(), grid.repaint()), failed });
  coming = next;
  try {
    await next.fetch(grid.firstInView());
  } catch (error) {
    if (coming === next) failed(error);
    return void setTimeout(() => coming === next && status.usable && place(order), RETRY);
  }
  if (coming !== next) return;
  [placed, pages, coming] = [order, next, null];
  $("#search").ariaBusy = false;
  draw();
  shown.resolve();
}

function inUse() {
  const touched = matchMedia("(hover: none)").matches && scroller.contains(document.activeElement);
  return touched || Boolean(address.image || scroller.matches(":hover") || scroller.querySelector(".tile:focus-visible"));
}

/** `keep` is for the same query after a change, when the grid may be in use. */
async function run({ keep = false } = {}) {
  if (!status.usable || address.view !== "search") return;
  $("#undo").disabled = !canUndo(isOnScreen);
  if (!keep) {
    $("#search").ariaBusy = true;
    shown.resolve();
    [latest, coming, shown] = [null, null, Promise.withResolvers()];
    if (!placed) showNotice(notice("Searching", "The first search with words takes a few seconds more.", spinner()));
  }
  const query = address.q;
  try {
    const [found] = await Promise.all([search("search", { query, keep: keep ? placed?.id : null }), readingOf(query), thresholdKnown()]);
    const fresh = !latest;
    if (found.id === latest?.id || query !== address.q) return;
    latest = found;
    emit("notes", found.notes);
    emit("ranked");
    if (fresh) [scroller.scrollTop, grid.current] = [0, 0];
    const holds = !fresh && placed?.query === found.query && placed.folder === found.folder && inUse();
    await place(holds ? placed : found);
  } catch (error) {
    [latest, placed, pages, coming] = [null, null, null, null];
    grid.resize(0);
    $("#search").ariaBusy = false;
    $("#threshold").hidden = $("#rerank").hidden = true;
    fill($("#count"));
    await readingOf(query);
    if (query !== address.q) return;
    if (error.span) emit("mistake", { query, span: error.span });
    showNotice(notice("This query cannot run", error.message, offeredQueries(error.offers)));
    shown.resolve();
  }
}

const rerank = () => latest && placed !== latest && place(latest);

/** Y and N answer for the picture with the keyboard's focus, or else the one under a pointer that has moved there. */
export function answerInGrid(value) {
  const cell = scroller.querySelector(".tile:focus-visible") ?? (document.activeElement === scroller && scroller.querySelector(".tile:hover"));
  const item = cell && placed?.query === address.q && pages.at(grid.positionOf(cell));
  if (item && activePart()) answer(item, activePart(), value, "grid");
  return scroller.contains(document.activeElement);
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
$("#undo").addEventListener("click", undoInGrid);

/** The key works at once after an answer, while the button waits until that is saved. */
export function undoInGrid() {
  undo(isOnScreen).then(() => ($("#undo").disabled = !canUndo(isOnScreen)));
}

on("address", (changed) => {
  if (changed.has("q") || changed.has("view")) expand(), run();
  else if (changed.has("p") && latest && placed) rerank() || draw();
});
on("parts", () => {
  const names = parts().map(({ name }) => name);
  const isNew = latest?.query === address.q && String(names) !== String((coming ?? pages)?.concepts);
  if (isNew) place(coming?.order === latest.id || !placed ? latest : placed);
  else grid.repaint();
});
on("answered", (given) => {
  const item = pictureInGrid(given.key);
  if (item) showAnswer(item, given);
  grid.repaint();
  run({ keep: true });
});
on("outlines", () => grid.repaint());
on("usable", () => run());
on("changed", () => run({ keep: true }));
on("leave-query", () => address.view === "search" && shown.promise.then(() => grid.focus()));
