// One picture, large: a row for each part of the query, where each was seen, its facts, and "more like this".

import { address, closePicture, go } from "./address.js";
import { answer, showAnswer, undo, yesAndNo } from "./answers.js";
import { inOrder, newestOnly, on } from "./api.js";
import { $, fill, keyed, make, percent, toast } from "./dom.js";
import { withExamples } from "./examples.js";
import * as reading from "./reading.js";
import { listedConcept } from "./review.js";
import { focusPicture, neighbour, pictureInGrid } from "./search.js";
import { hue, Stage } from "./stage.js";
import { status } from "./status.js";

const MOST_THINGS = 4;

const dialog = $("#detail");
const load = newestOnly();
const inTurn = inOrder();
const [frame, panel, likeness] = [make("div.frame"), make("div.panel"), make("div.likeness")];
let shown = null; // the open picture: its key and name, and what the server has said of it so far
let stage = null;

// A picture that was opened from the list of answers is about the concept of that list.
const listed = () => address.view === "answers" && listedConcept();
const parts = () => (listed() ? [{ ...listed(), text: listed().query, whole: listed().statement }] : reading.parts());
const activePart = () => (listed() ? parts()[0] : reading.activePart());
const query = () => (listed() ? listed().query : address.q);

const failed = (error) => toast(error.message, { failed: true });

/** A node of the query's tree, with a yes and a no if it is a `part` that can be answered. */
function row({ depth = 0, label, p, known, atom = true, apart }, part) {
  const at = shown.boxes.find((box) => box.label === label)?.hue;
  const name = make(atom ? "span.name" : "span.name.operator", {}, at >= 0 && make(`i.${hue(at)}`), withExamples(label, listed()?.examples ?? reading.examples()));
  const value = p !== undefined && make("span.value", {}, p === null ? "missing" : known ? (p ? "true" : "false") : percent(p));
  const bar = p !== undefined && make("span.bar", {}, make("i", { style: { width: `${100 * (p ?? 0)}%` } }));
  const remark = (part?.whole || apart) && make("small", {}, apart ? "anywhere in the picture" : "the whole search");
  const line = make("div", { style: { paddingLeft: `${Math.min(depth, 8) * 12}px` } }, name, remark, value, bar);
  return make(part && part.name === activePart().name ? "li.active" : "li", {}, line, part && yesAndNo(shown, part, "picture"));
}

function rows() {
  const all = parts();
  const partOf = ({ label, atom }, at) => all.find(({ whole, text }) => (whole ? at === 0 : atom && text === label));
  const inTree = shown.nodes.map(partOf);
  const others = all.filter((part) => !inTree.includes(part));
  return [...others.map((part) => row(part, part)), ...shown.nodes.map((node, at) => row(node, inTree[at]))];
}

const section = (title, list, items) => items.length > 0 && make("section", {}, make("h3", {}, title), make(list, {}, items));

function moreLikeThis() {
  const box = stage.chosen ? `@${stage.chosen.map((share) => Math.round(100 * share)).join(":")}` : "";
  go({ view: "search", q: shown.like.replace(/"?$/, `${box}$&`), image: "" }, { replace: Boolean(history.state?.opened) });
}

const asking = (label, ...choices) => [make("p", {}, "Does this box show ", make("strong", {}, label), "?"), make("div.object-answers", {}, choices)];

const give = (concept, value) => answer(shown, concept, value, "picture").then(() => stage.choose(null));

/** The answers about one object. One that was labelled or detected cannot learn, so its no is about `all` of its kind. */
function objectAnswers({ label, thing, box, answer: given, all, others }) {
  const choice = (text, concept, value) => make("button", { "aria-pressed": given === value, onclick: () => give(concept, given === value ? null : value) }, text);
  if (!all) return asking(label, choice("Yes", { name: thing, label, box }, true), choice("No", { name: thing, label, box }, false));
  const no = others ? `No, only the other ${others > 1 ? others : "one"}` : "No, and there is no other";
  return asking(label, choice("Yes", { name: thing, label }, true), choice(no, { name: all, label: all.replace(/^query: /, "") }, false));
}

/** A box that was drawn by hand may show an object that was missed. */
function missedAnswers() {
  const choice = ({ thing, label }) => make("button", { onclick: () => give({ name: thing, label, box: stage.chosen }, true) }, `Mark it as ${label}`);
  return make("div.object-answers", {}, shown.things.slice(0, MOST_THINGS).map(choice));
}

function drawLikeness() {
  const unchosen = shown.things.length ? "For one object, click its name or drag round it." : "Drag round one object to look for that alone.";
  const hint = stage.chosen ? "Click the picture to let the object go." : unchosen;
  const button = keyed("button.primary", "l", stage.chosen ? "More like this object" : "More like this", moreLikeThis);
  const answers = stage.object ? objectAnswers(stage.object) : stage.chosen && missedAnswers();
  fill(likeness, shown.like && [answers, status.pictures && make("p.small", {}, hint), button]);
}

function draw() {
  const close = { "aria-label": "Close", "data-name": "close", onclick: () => dialog.close() };
  stage.showBoxes(shown.boxes);
  drawLikeness();
  fill(
    panel,
    make("div.title", {}, make("h2", {}, shown.name), make("button.plain.round", close, "✕")),
    shown.like && section("Does it show…", "ul.nodes", rows()),
    section("Facts", "dl", shown.facts.map(([name, value]) => [make("dt", {}, name), make("dd", {}, value)])),
    likeness,
  );
}

function step(by) {
  inTurn(async () => {
    const next = address.image && (await neighbour(shown.key, by));
    if (next && address.image) go({ image: next.key }, { replace: true });
  }).catch(failed);
}

/** Show the picture at once, since the rest may have to wait for the model. */
function open(key) {
  const inGrid = pictureInGrid(key);
  const mine = { asked: key, key, name: inGrid?.name ?? "", answers: {}, nodes: [], boxes: [], things: [], facts: [] };
  mine.seen = Boolean(inGrid) && !dialog.open; // its tile was in view
  [shown, stage] = [mine, new Stage(mine, drawLikeness)];
  stage.ready.then(() => (mine.seen = true));
  fill(frame, stage.element);
  for (const arrow of dialog.querySelectorAll(".previous, .next")) arrow.hidden = address.view !== "search";
  draw();
  if (!dialog.open) dialog.showModal(), dialog.focus();
}

async function refresh() {
  if (!address.image || !status.usable) return dialog.close();
  if (address.image !== shown?.asked || !dialog.open) open(address.image);
  const mine = shown;
  try {
    Object.assign(mine, await load("picture", { key: mine.key, query: query(), concepts: parts().map(({ name }) => name) }));
    if (mine === shown) draw();
  } catch (error) {
    failed(error);
    if (mine === shown) dialog.close();
  }
}

/** While an object is chosen, a key must not answer for the whole picture. */
export function answerInDetail(value) {
  if (stage.object) likeness.querySelector(`.object-answers > :nth-child(${value ? 1 : 2})[aria-pressed="false"]`)?.click();
  else if (shown.seen && activePart() && !stage.chosen) answer(shown, activePart(), value, "picture");
}

export const undoInDetail = () => undo((given) => given.item.key === shown.key && given.query === address.q);

const turn = (name, key, sign, by) =>
  make(`button.round.${name}`, { "aria-label": `${name} picture`, "data-key": key, "data-repeats": "", onclick: () => step(by) }, sign);

dialog.append(make("div.stage", {}, frame, turn("previous", "ArrowLeft", "‹", -1), turn("next", "ArrowRight", "›", 1)), panel);
dialog.tabIndex = -1;
dialog.addEventListener("close", () => {
  if (dialog.open || !address.image || !status.usable) return;
  closePicture();
  focusPicture(shown.key);
});

on("address", (changed) => (changed.has("image") || changed.has("q")) && refresh());
on("answered", (given) => dialog.open && given.key === shown.key && (showAnswer(shown, given), draw()));
for (const event of ["changed", "answered", "parts"]) on(event, () => dialog.open && refresh());
on("usable", refresh);
