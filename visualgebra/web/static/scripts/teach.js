// The teach view: the most useful question first, beside the best matches as they change.

import { address, go } from "./address.js";
import { answer, undo } from "./answers.js";
import { call, inOrder, newestOnly, on } from "./api.js";
import { $, counted, fill, make, notice, percent } from "./dom.js";
import { Question, wordsOf } from "./question.js";
import { picture, status } from "./status.js";
import { matches, thresholdKnown } from "./threshold.js";
import { shapedAs } from "./tile.js";

const BEST = 12;

const view = $("#teach");
const [asking, best, verdict] = [make("div.asking"), make("aside.best"), make("p.verdict", { role: "status" })];
const [search, judge, conceptOf] = [newestOnly(), newestOnly(), newestOnly()];
const inTurn = inOrder();
let round = null; // the questions about one query, and what became of them

/** Change the round, once the changes before have been made, and then show its next question. */
function step(change) {
  const mine = round;
  inTurn(async () => {
    if (mine === round) await change(mine);
    if (mine === round) await askNext(mine);
  });
}

async function askNext(mine) {
  const { queue, skipped, question } = mine;
  try {
    if (!queue.length) {
      const found = await call("questions", { query: address.q, concept: address.concept, skipped, spare_audits: mine.sparesAudits });
      queue.push(...found.questions);
      mine.setAside = found.set_aside;
      if (address.concept) showVerdict();
    }
  } catch (error) {
    const again = make("button", { onclick: start }, "Try again");
    return mine === round && fill(asking, notice("Nothing can be asked yet", error.message, again));
  }
  if (mine !== round) return;
  showBest();
  if (queue.length) {
    if (!question.element.parentNode) fill(asking, question.element);
    return void question.ask(queue[0], wordsOf(queue[0].concept), queue[1]);
  }
  const back = make("button.primary", { onclick: () => go({ view: "search" }) }, "See the results");
  const text = mine.setAside
    ? `${counted(mine.setAside, "picture is", "pictures are")} set aside for an audit. Answers about them would flatter it, so it would be marked as old.`
    : "Every picture that could help this query has its answer.";
  const anyway = mine.setAside > 0 && make("button", { onclick: () => step(() => (mine.sparesAudits = false)) }, "Ask about them anyway");
  fill(asking, notice("No questions left", text, back, anyway, make("button.plain", { "data-key": "u", onclick: takeBack }, "Undo")));
}

const reply = (value) =>
  step(async (mine) => {
    const [first] = mine.queue;
    if (await answer(first, first.concept, value, "teach")) mine.queue.shift(), (mine.answered += 1);
  });

const skip = () =>
  step(({ queue, skipped }) => {
    const { key, concept } = queue.shift();
    skipped.push([key, concept.name]);
    skipped.splice(0, skipped.length - 200);
  });

function takeBack() {
  round.question.wait();
  step(async (mine) => {
    mine.question.wait();
    const undone = await undo(({ query, asked }) => query === address.q && asked === "teach");
    if (!undone) return;
    const others = mine.queue.filter(({ key, concept }) => key !== undone.item.key || concept.name !== undone.concept.name);
    mine.queue = [{ ...undone.item, concept: undone.concept }, ...others];
    mine.answered = Math.max(0, mine.answered - 1);
  });
}

async function showVerdict() {
  const { yeses, noes, found, wrongly_found: wrong, agreement, good } = await judge("held_out", { name: address.concept }).catch(() => ({}));
  const counts = ` Tested on answers that it had not seen, it found ${found} of ${yeses} yeses, and fell for ${wrong} of ${noes} noes. ${percent(agreement)} of its matches stay when some answers are left out.`;
  fill(verdict, yeses > 0 && [make("strong", {}, good ? "Good enough to use." : "Keep going."), counts]);
  verdict.classList.toggle("good", Boolean(good));
}

async function showBest() {
  const title = make("h3", {}, "Best matches now");
  const sofar = `${counted(round.answered, "answer")} in this round`;
  try {
    const [found] = await Promise.all([search("search", { query: address.q }), thresholdKnown()]);
    const { items } = await call("page", { order: found.id, scores: found.id, concepts: [], start: 0, count: BEST });
    const summary = make("p", {}, `${counted(matches(found), "match", "matches")} · ${sofar}`);
    fill(best, verdict, title, summary, make("div.thumbnails.listed", {}, items.map((item) => shapedAs(picture(item, "small")))));
  } catch (error) {
    fill(best, title, make("p", {}, address.concept ? `They will show once there are enough examples. ${sofar}.` : error.message));
  }
}

/** While a concept is taught, the query is that concept, and not the words that found its first examples. */
async function start() {
  round = null;
  if (address.view !== "teach" || !status.usable) return;
  const taught = address.concept && (await conceptOf("concept", { name: address.concept }).catch(() => null));
  if (address.view !== "teach") return;
  if (taught && address.concept && taught.query !== address.q) return go({ q: taught.query }, { replace: true });
  if (!address.q) {
    const name = make("button.primary", { onclick: () => $("#show-concept").click() }, "Name a new concept");
    const text = "Enter a query above, and you will be asked about the pictures that help it most.";
    return fill(view, notice("What shall it learn?", text, name));
  }
  const question = new Question({ yes: () => reply(true), no: () => reply(false), skip, undo: takeBack });
  round = { question, queue: [], skipped: [], answered: 0, sparesAudits: true };
  fill(asking, question.element);
  fill(best), fill(verdict);
  fill(view, asking, best);
  step(() => {});
}

on("address", (changed) => ["q", "view", "concept"].some((name) => changed.has(name)) && start());
on("usable", start);
