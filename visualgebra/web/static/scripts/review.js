// The answers view: every answer, by concept. One can be changed or removed, and a concept renamed or deleted.

import { address, go } from "./address.js";
import { showAnswer, undo, yesAndNo } from "./answers.js";
import { call, newestOnly, on } from "./api.js";
import { $, counted, fill, make, notice, number, problemLine, sheet, toast } from "./dom.js";
import { poll, status } from "./status.js";
import { listedTile } from "./tile.js";

const PAGE = 120;

const view = $("#answers");
const [list, heading, tiles, footer] = [make("ul.concepts"), make("div.heading"), make("div.listed", { role: "list" }), make("div")];
const [loadConcepts, loadAnswers] = [newestOnly(), newestOnly()];
let concept = null; // whose answers are shown
let items = [];

const failed = (error) => toast(error.message, { failed: true });

const tally = ({ yes, no, lost }) => `${number(yes)} yes, ${number(no)} no${lost ? `, ${number(lost)} with no picture` : ""}`;

function tile(item) {
  const value = item.answers[concept.name];
  const text = value === undefined ? "removed" : value ? "yes" : "no";
  if (item.key) return listedTile(item, text, yesAndNo(item, concept, "list"));
  const remove = () => call("remove_answers", { concept: concept.name, row: item.row }).then(open, failed);
  return listedTile(item, text, make("button.vote.no.wide", { "aria-label": `Remove the answer about ${item.name}`, onclick: remove }, "Remove"));
}

async function showMore() {
  const reply = await loadAnswers("answers_about", { concept: concept.name, start: items.length, count: PAGE });
  if (!items.length) fill(tiles);
  for (const item of reply.items.filter(({ key }) => !key || !items.some((each) => each.key === key))) {
    items.push(item);
    tiles.append((item.cell = tile(item)));
  }
  fill(footer, items.length < reply.total && make("button", { onclick: () => showMore().catch(failed) }, "Show more"));
}

/** A small dialog with one form. `change` does the work, and resolves to the concept to show afterwards. */
function ask(title, text, field, label, change) {
  const problem = problemLine(field);
  const onsubmit = async (event) => {
    event.preventDefault();
    try {
      const about = await change();
      $("#sheet").close();
      go({ about }, { replace: true });
      open();
      poll();
    } catch (error) {
      problem.textContent = error.message;
    }
  };
  sheet(title, make("p", {}, text), make("form.inline", { onsubmit }, field, make("button.primary", {}, label)), problem);
}

function rename() {
  const field = make("input", { "aria-label": "New name", required: "", maxlength: 100, value: concept.label });
  const text = "Its answers move to the new name. If that has answers already, the two are merged.";
  ask(`Rename ${concept.label}`, text, field, "Rename", async () => {
    const { name, moved, used_by: users } = await call("rename_concept", { concept: concept.name, name: field.value });
    const stale = users.length ? ` These saved queries still have the old name: ${users.join(", ")}.` : "";
    toast(`Moved ${counted(moved, "answer")}.${stale}`, { long: users.length > 0 });
    return name;
  });
  field.select();
}

function remove() {
  const text = `This removes ${counted(concept.yes + concept.no + concept.lost, "answer")}, and what was learned from that.`;
  ask(`Delete ${concept.label}?`, text, null, "Delete the answers", async () => {
    toast(`Removed ${counted((await call("remove_answers", { concept: concept.name })).removed, "answer")}`);
    return "";
  });
}

const takeBack = () => undo(({ asked, concept: { name } }) => asked === "list" && name === concept.name);

function drawConcepts(concepts) {
  const row = (each) => {
    const attributes = { "aria-current": each.name === concept.name, "data-name": each.name, onclick: () => go({ about: each.name }, { replace: true }) };
    return make("li", {}, make("button.plain", attributes, make("strong", {}, each.label), make("span", {}, tally(each))));
  };
  fill(list, concepts.map(row));
  fill(
    heading,
    make("div", {}, make("h2", {}, concept.label), make("p.small", {}, `${tally(concept)}. Press the one that is on to remove an answer.`)),
    make("button", { "data-key": "u", "data-repeats": "", onclick: takeBack }, "Undo"),
    make("button", { onclick: () => go({ view: "search", q: concept.query }) }, "Search"),
    !concept.statement && make("button", { onclick: rename }, "Rename"),
    make("button", { onclick: remove }, "Delete"),
  );
}

async function open() {
  if (address.view !== "answers" || !status.usable) return;
  try {
    const { concepts } = await loadConcepts("answered");
    concept = concepts.find(({ name }) => name === address.about) ?? concepts[0];
    if (!concept) return fill(view, notice("No answers yet", "Press ✓ or ✕ on a picture, or answer in Teach. Every answer is listed here."));
    items = [];
    await showMore();
    drawConcepts(concepts);
    if (!list.isConnected) fill(view, list, make("div.of-concept", {}, heading, tiles, footer));
  } catch (error) {
    fill(view, notice("The answers cannot be shown", error.message, make("button", { onclick: open }, "Try again")));
  }
}

// A picture keeps its place when its answer is changed or removed, so that a slip can be mended.
on("answered", async (given) => {
  const item = address.view === "answers" && given.concept === concept?.name && items.find(({ key }) => key === given.key);
  if (!item) return open();
  showAnswer(item, given);
  fill(item.cell.querySelector(".votes"), tile(item).querySelector(".row"));
  const { concepts } = await loadConcepts("answered");
  concept = concepts.find(({ name }) => name === concept.name) ?? { ...concept, yes: 0, no: 0, lost: 0 };
  drawConcepts(concepts.includes(concept) ? concepts : [concept, ...concepts]);
});
on("address", (changed) => (changed.has("view") || changed.has("about")) && open());
on("usable", open);
on("folder", open);
