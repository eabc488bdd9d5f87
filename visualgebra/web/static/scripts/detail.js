// One picture, large: each node's probability, where each concept was seen, its facts, and "more like this".

import { address, go } from "./address.js";
import { answer, yesAndNo } from "./answers.js";
import { newestOnly, on } from "./api.js";
import { $, fill, keyed, make, percent, toast } from "./dom.js";
import { activeConcept, concepts } from "./reading.js";
import { focusPicture, neighbour } from "./search.js";
import { picture, status } from "./status.js";

const dialog = $("#detail");
const load = newestOnly();
const [stage, panel] = [make("div.stage"), make("div.panel")];
let shown = null;

const hue = (at) => `hue-${at % 6}`;

function outline({ label, box: [left, top, right, bottom], p }, at) {
  const sides = { left, top, width: right - left, height: bottom - top };
  const style = Object.fromEntries(Object.entries(sides).map(([side, share]) => [side, `${100 * share}%`]));
  return make(`div.box.${hue(at)}${p < 0.5 ? ".faint" : ""}`, { style }, make("span", {}, label));
}

function node({ depth, label, p, known, atom }) {
  const at = shown.boxes.findIndex((box) => box.label === label);
  const name = make(atom ? "span.name" : "span.name.operator", {}, at >= 0 && make(`i.${hue(at)}`), label);
  name.style.paddingLeft = `${Math.min(depth, 8) * 14}px`;
  const bar = make("span.bar", {}, make("i", { style: { width: `${100 * (p ?? 0)}%` } }));
  return make("li", {}, name, bar, make("span.value", {}, p === null ? "missing" : known ? (p ? "true" : "false") : percent(p)));
}

function vote(concept) {
  const row = concept.name === activeConcept().name ? "li.active" : "li";
  return make(row, {}, make("span.name", {}, concept.label), yesAndNo(shown, concept, "picture"));
}

const part = (title, list, rows) => rows.length > 0 && make("section", {}, make("h3", {}, title), make(list, {}, rows));

function step(by) {
  const next = neighbour(address.image, by);
  if (next) go({ image: next.key }, { replace: true });
}

function draw() {
  if (stage.dataset.picture !== shown.key) {
    const turn = (name, key, sign, by) =>
      make(`button.round.${name}`, { "aria-label": `${name} picture`, "data-key": key, onclick: () => step(by) }, sign);
    const figure = make("figure", {}, picture(shown, "large"), make("div.boxes"));
    figure.addEventListener("load", ({ target }) => figure.style.setProperty("--shape", target.naturalWidth / target.naturalHeight), true);
    fill(stage, figure, turn("previous", "ArrowLeft", "‹", -1), turn("next", "ArrowRight", "›", 1));
    stage.dataset.picture = shown.key;
  }
  fill(stage.querySelector(".boxes"), shown.boxes.map(outline));
  const close = { "aria-label": "Close", "data-name": "close", onclick: () => dialog.close() };
  fill(
    panel,
    make("div.title", {}, make("h2", {}, shown.name), make("button.plain.round", close, "✕")),
    part("Why it scores so", "ul.nodes", shown.nodes.map(node)),
    part("Does it show…", "ul.answers", concepts().map(vote)),
    part("Facts", "dl", shown.facts.map(([name, value]) => [make("dt", {}, name), make("dd", {}, value)])),
    keyed("button.primary", "l", "More like this", () => go({ view: "search", q: shown.like, image: "" })),
  );
}

async function refresh() {
  if (!address.image || !status.usable) return dialog.close();
  const key = address.image;
  try {
    shown = await load("picture", { key, query: address.q, concepts: concepts().map(({ name }) => name) });
  } catch (error) {
    toast(error.message, { failed: true });
    return go({ image: "" }, { replace: true });
  }
  if (key !== address.image) return;
  draw();
  if (!dialog.open) dialog.showModal(), dialog.focus();
}

export function answerInDetail(value) {
  if (shown.key === address.image && activeConcept()) answer(shown, activeConcept(), value, "picture");
}

dialog.append(stage, panel);
dialog.tabIndex = -1;
dialog.addEventListener("close", () => {
  if (dialog.open || !address.image || !status.usable) return;
  const key = address.image;
  go({ image: "" }, { replace: true });
  focusPicture(key);
});

on("address", (changed) => (changed.has("image") || changed.has("q")) && refresh());
for (const event of ["usable", "changed", "answered", "concepts"]) on(event, refresh);
