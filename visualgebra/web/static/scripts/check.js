// The check view: the labels that are likeliest to be wrong, each settled with one key.

import { address, go } from "./address.js";
import { answer, undo } from "./answers.js";
import { call, inOrder, on } from "./api.js";
import { $, counted, fill, make, notice, number, percent, spinner } from "./dom.js";
import { Question, wordsOf } from "./question.js";
import { status } from "./status.js";

const view = $("#check");
const [asking, about] = [make("div.asking"), make("aside")];
const inTurn = inOrder();
const question = new Question({ yes: () => reply(true), no: () => reply(false), skip, undo: takeBack });
let skipped = [];

const step = (change) => inTurn(async () => (await change(), await askNext()));

const reply = (value) => step(() => answer(question.item, question.item.concept, value, "check"));

function skip() {
  step(() => (skipped = [...skipped, [question.item.key, question.item.concept.name]].slice(-2000)));
}

function takeBack() {
  question.wait();
  step(() => undo(({ asked }) => asked === "check"));
}

const tally = ({ total, settled, corrected }) =>
  `${number(settled)} of ${counted(total, "doubtful label")} settled, and ${number(corrected)} corrected.`;

function showEnd(found) {
  if (!found.total) return fill(view, notice("No doubtful labels", "The model agrees with every label that it could check."));
  const again = skipped.length > 0 && make("button", { onclick: () => step(() => (skipped = [])) }, "Ask the skipped ones again");
  const list = make("button.primary", { onclick: () => go({ view: "answers" }) }, "See the answers");
  fill(view, notice("No labels left to check", tally(found), list, again, make("button.plain", { "data-key": "u", onclick: takeBack }, "Undo")));
}

async function askNext() {
  if (address.view !== "check") return;
  const found = await call("suspects", { skipped }).catch((error) => {
    fill(view, notice("The labels cannot be checked", error.message, make("button", { onclick: open }, "Try again")));
  });
  if (!found) return;
  const [first, next] = found.questions;
  if (!first) return showEnd(found);
  if (!asking.isConnected) fill(asking, question.element), fill(view, asking, about);
  if (!(await question.ask(first, wordsOf(first.concept), next))) return;
  fill(
    about,
    make("h3", {}, `Your labels say ${first.label ? "yes" : "no"}`),
    first.boxes.length > 0 && make("p", {}, first.label ? "What they name is outlined." : "The outline is where the model sees it."),
    first.clashes_with && make("p", {}, `They also say ${first.clashes_with}, and a picture can be only one of the two.`),
    first.p !== null && make("p", {}, `A model that never saw this picture's labels gives it ${percent(first.p)}.`),
    make("progress", { value: found.settled, max: found.total, "aria-label": "Settled" }),
    make("p", {}, tally(found)),
    make("p", {}, "Your label files are never changed. Each answer is saved with the others, and overrules them."),
  );
}

function open() {
  if (address.view !== "check" || !status.usable) return;
  question.wait();
  const text = "Each label is judged by a model that never saw it, so five are fitted. That can take some minutes.";
  fill(view, notice("Checking the labels", text, spinner()));
  step(() => {});
}

on("address", (changed) => changed.has("view") && open());
on("usable", open);
on("folder", open);
