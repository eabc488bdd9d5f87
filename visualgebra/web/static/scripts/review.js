// The answers view: every answer, by concept. One can be changed or removed, and a concept renamed or deleted.

import { address, go } from "./address.js";
import { undo, yesAndNo } from "./answers.js";
import { call, newestOnly, on } from "./api.js";
import { $, counted, dated, fill, make, notice, number, offerUndo, problemLine, sheet, toast } from "./dom.js";
import { withExamples } from "./examples.js";
import { restoreQuery } from "./named.js";
import { poll, status } from "./status.js";
import { listedTile } from "./tile.js";

const PAGE = 120;

const view = $("#answers");
const [list, heading, tiles, footer] = [make("ul.concepts"), make("div.heading"), make("div.listed", { role: "list" }), make("div")];
const [loadConcepts, loadAnswers] = [newestOnly(), newestOnly()];
let concepts = [];
let concept = null; // whose answers are listed
let items = [];
let shown = PAGE;

export const listedConcept = () => concept;

const failed = (error) => toast(error.message, { failed: true });

const tally = ({ yes, no, lost }) => `${number(yes)} yes, ${number(no)} no${lost ? `, ${number(lost)} with no picture` : ""}`;

function reopen(about) {
  go({ about }, { replace: true });
  open();
  poll();
}

/** Say what a change did, with a button that undoes it. */
function report(text, { change, rewritten = [] }, { name }) {
  offerUndo(text, async () => {
    toast(`Brought back ${counted((await call("undo_change", { change })).size, "answer")}`);
    await poll();
    for (const old of rewritten) await restoreQuery(old, old.name);
    reopen(name);
  });
}

function tile(item) {
  const [about, value] = [concept, item.answers[concept.name]];
  const text = `${item.box ? "box: " : ""}${value === undefined ? "removed" : value ? "yes" : "no"}`;
  const extras = { badge: item.time && dated(item.time), open: item.key && (() => go({ image: item.key })) };
  if (item.key) return listedTile(item, text, yesAndNo(item, { ...concept, box: item.box }, "list"), extras);
  const removed = (change) => (report("Removed 1 answer", change, about), refresh());
  const onclick = () => call("remove_answers", { concept: about.name, row: item.row }).then(removed, failed);
  return listedTile(item, text, make("button.vote.no.wide", { "aria-label": `Remove the answer about ${item.name}`, onclick }, "Remove"), extras);
}

function drawTiles() {
  for (const item of items.slice(0, shown)) {
    const state = JSON.stringify([item.answers, item.time]);
    if (!item.cell) item.cell = tile(item);
    else if (item.state !== state) for (const part of [".votes", ".badge"]) fill(item.cell.querySelector(part), [...tile(item).querySelector(part).childNodes]);
    item.state = state;
  }
  const cells = items.slice(0, shown).map(({ cell }) => cell);
  if (cells.length !== tiles.children.length || cells.some((cell, at) => cell !== tiles.children[at])) fill(tiles, cells);
  fill(footer, shown < items.length && make("button", { onclick: () => ((shown += PAGE), drawTiles()) }, "Show more"));
}

/** A small dialog with one form. `change` does the work, and resolves to the concept to show afterwards. */
function ask(title, text, field, label, change) {
  const problem = problemLine(field);
  const onsubmit = async (event) => {
    event.preventDefault();
    try {
      reopen(await change());
    } catch (error) {
      problem.textContent = error.message;
    }
  };
  sheet(title, make("p", {}, text), make("form.inline", { onsubmit }, field, make("button.primary", {}, label)), problem);
}

function rename() {
  const old = concept;
  const field = make("input", { "aria-label": "New name", required: "", maxlength: 100, value: old.label });
  const text = "It will find the same photos, and the queries that have it follow. If the new name has answers or labels already, the answers join those. Label files keep the old name.";
  ask(`Rename ${old.label}`, text, field, "Rename", async () => {
    const done = await call("rename_concept", { concept: old.name, name: field.value });
    const clashes = done.clashes ? ` The two disagreed about ${counted(done.clashes, "photo")}, where the later answer stands.` : "";
    const stale = done.used_by.length ? ` These saved queries still have the old name: ${done.used_by.join(", ")}.` : "";
    $("#sheet").close();
    report(`Moved ${counted(done.size, "answer")}.${clashes}${stale}`, done, old);
    return done.name;
  });
  field.select();
}

function remove() {
  const [old, expected] = [concept, concept.yes + concept.no + concept.lost];
  ask(`Delete ${old.label}?`, `This removes ${counted(expected, "answer")}, and what was learned from that.`, null, "Delete the answers", async () => {
    const done = await call("remove_answers", { concept: old.name, expected });
    $("#sheet").close();
    report(`Removed ${counted(done.size, "answer")}`, done, old);
    return "";
  });
}

const takeBack = () => undo(({ asked, concept: { name } }) => ["list", "picture"].includes(asked) && name === concept.name);

function drawConcepts() {
  const row = (each) => {
    const attributes = { "aria-current": each.name === concept.name, "data-name": each.name, onclick: () => go({ about: each.name }, { replace: true }) };
    return make("li", {}, make("button.plain", attributes, make("strong", {}, withExamples(each.label, each.examples)), make("span", {}, tally(each))));
  };
  const started = concept.started_as ? `It started from the word “${concept.started_as}”. ` : "";
  fill(list, concepts.map(row));
  fill(
    heading,
    make("div", {}, make("h2", {}, withExamples(concept.label, concept.examples)), make("p.small", {}, `${tally(concept)}. ${started}Press the one that is on to remove an answer.`)),
    make("button", { "data-key": "u", "data-repeats": "", onclick: takeBack }, "Undo"),
    make("button", { onclick: () => go({ view: "search", q: concept.query }) }, "Search"),
    !concept.statement && make("button", { onclick: rename }, "Rename"),
    make("button", { onclick: remove }, "Delete"),
  );
}

/** The `fresh` ones that are new, and then the `old` in their places. `gone` gives what remains of one that has gone. */
function merged(old, fresh, identity, gone) {
  const [before, now] = [old, fresh].map((each) => new Map(each.map((one) => [identity(one), one])));
  const kept = old.map((one) => (now.has(identity(one)) ? Object.assign(one, now.get(identity(one))) : gone(one)));
  return [...fresh.filter((one) => !before.has(identity(one))), ...kept.filter(Boolean)];
}

/** Follow the answers. All keeps its place, even a picture whose answer was removed, so that a slip can be mended. */
async function refresh() {
  if (address.view !== "answers" || !status.usable) return;
  try {
    const emptied = (each) => each === concept && Object.assign(each, { yes: 0, no: 0, lost: 0 });
    const listed = (await loadConcepts("answered")).concepts;
    concepts = merged(concepts, listed, ({ name }) => name, emptied);
    concept ??= concepts.find(({ name }) => name === address.about) ?? concepts[0];
    if (!concept) return fill(view, notice("No answers yet", "Press ✓ or ✕ on a picture, or answer in Teach. Every answer is listed here."));
    const { name } = concept;
    const fresh = (await loadAnswers("answers_about", { concept: name })).items;
    if (name !== concept?.name) return;
    items = merged(items, fresh, ({ key, box, row }) => (key ? `${key} ${box}` : row), (item) => item.key && item.cell && Object.assign(item, { answers: {} }));
    drawConcepts();
    drawTiles();
    if (!list.isConnected) fill(view, list, make("div.of-concept", {}, heading, tiles, footer));
  } catch (error) {
    fill(view, notice("The answers cannot be shown", error.message, make("button", { onclick: open }, "Try again")));
  }
}

function open() {
  [concept, items, shown] = [null, [], PAGE];
  refresh();
}

on("address", (changed) => {
  if (changed.has("view")) concepts = [];
  if (changed.has("view") || changed.has("about")) open();
});
for (const event of ["usable", "folder"]) on(event, open);
for (const event of ["answered", "changed"]) on(event, refresh);
