// The teach view: the most useful question first, beside the best matches as they change.

import { address, go } from "./address.js";
import { answer, undo } from "./answers.js";
import { call, newestOnly, on } from "./api.js";
import { $, counted, fill, make, notice, spinner } from "./dom.js";
import { preload, question } from "./question.js";
import { picture, status } from "./status.js";
import { matches } from "./threshold.js";

const BEST = 12;

const view = $("#teach");
const [asking, best] = [make("div.asking"), make("aside.best")];
const [ask, search] = [newestOnly(), newestOnly()];
let queue = [];
let skipped = [];
let answered = 0;
let busy = false;

function draw() {
  const [first, second] = queue;
  const words = ["Does this show ", first.concept.attribute && "something ", make("em", {}, first.concept.label), "?"];
  const actions = { yes: () => reply(true), no: () => reply(false), skip, undo: takeBack };
  fill(asking, question(first, words, actions));
  preload(second);
}

async function next() {
  if (!queue.length) {
    busy = true;
    try {
      queue = (await ask("questions", { query: address.q, concept: address.concept, skipped })).questions;
    } catch (error) {
      return fill(asking, notice("Nothing can be asked yet", error.message));
    } finally {
      busy = false;
    }
  }
  if (queue.length) return draw();
  const back = make("button.primary", { onclick: () => go({ view: "search" }) }, "See the results");
  fill(asking, notice("No questions left", "Every picture that could help this query has its answer.", back));
}

async function reply(value) {
  if (busy || !queue.length) return;
  busy = true;
  const saved = await answer(queue[0], queue[0].concept, value, "teach");
  busy = false;
  if (!saved) return;
  answered += 1;
  queue.shift();
  await next();
  showBest();
}

function skip() {
  if (busy || !queue.length) return;
  const { key, concept } = queue.shift();
  skipped = [...skipped.slice(-200), [key, concept.name]];
  next();
}

async function takeBack() {
  const undone = !busy && (await undo());
  if (undone?.asked !== "teach") return;
  answered = Math.max(0, answered - 1);
  queue.unshift({ ...undone.item, concept: undone.concept });
  draw();
  showBest();
}

async function showBest() {
  const title = make("h3", {}, "Best matches now");
  const sofar = `${counted(answered, "answer")} in this round`;
  try {
    const found = await search("search", { query: address.q });
    const { items } = await call("page", { order: found.id, scores: found.id, concepts: [], start: 0, count: BEST });
    const summary = make("p", {}, `${counted(matches(found), "match", "matches")} · ${sofar}`);
    fill(best, title, summary, make("div.thumbnails", {}, items.map((item) => picture(item, "small"))));
  } catch (error) {
    fill(best, title, make("p", {}, address.concept ? `They will show once there are enough examples. ${sofar}.` : error.message));
  }
}

function start() {
  if (address.view !== "teach" || !status.usable) return;
  [queue, skipped, answered] = [[], [], 0];
  if (!address.q) {
    const name = make("button.primary", { onclick: () => $("#show-concept").click() }, "Name a new concept");
    const text = "Enter a query above, and you will be asked about the pictures that help it most.";
    return fill(view, notice("What shall it learn?", text, name));
  }
  fill(asking, notice("Choosing the questions", null, spinner()));
  fill(best);
  fill(view, asking, best);
  next().then(showBest);
}

on("address", (changed) => ["q", "view", "concept"].some((name) => changed.has(name)) && start());
on("usable", start);
