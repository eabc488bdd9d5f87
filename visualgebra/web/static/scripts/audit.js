// The audit view: a random sample to check, then the count, the precision and the recall, and a threshold.

import { address, go, threshold } from "./address.js";
import { call, newestOnly, on } from "./api.js";
import { $, counted, fill, make, notice, number, percent, spinner, toast } from "./dom.js";
import { preload, question } from "./question.js";
import { status } from "./status.js";

const SIZES = [50, 100, 200];
const FEWEST = 20; // answers before an estimate is offered

const view = $("#audit");
const load = newestOnly();
let state = null;
let mine = []; // the turns that this tab has answered
let stopped = false;
let busy = false;
let wanted = 90;

async function step(route, fields = {}) {
  if (!state) fill(view, notice("Audit", null, spinner()));
  try {
    state = await load(route, { query: address.q, ...fields });
    await draw();
  } catch (error) {
    fill(view, notice("No audit now", error.message, state?.size > 0 && another()));
  }
}

async function reply(turn, value) {
  if (busy) return;
  busy = true;
  try {
    state = await call("audit_answer", { query: address.q, file: state.file, turn, value });
    mine = value === null ? mine.slice(0, -1) : [...mine, turn];
  } catch (error) {
    toast(`Not saved. ${error.message}`, { failed: true });
  }
  await step("audit");
  busy = false;
}

function takeBack() {
  if (!mine.length) return toast("Nothing to undo");
  stopped = false;
  reply(mine.at(-1), null);
}

const another = () => make("button", { onclick: drawStart }, "Start a new audit");

function drawStart() {
  const size = make("select", { "aria-label": "Pictures to check" }, SIZES.map((value) => make("option", { value }, `${value} pictures`)));
  size.value = 100;
  const onsubmit = (event) => {
    event.preventDefault();
    [mine, stopped] = [[], false];
    step("audit_draw", { size: Number(size.value) });
  };
  const text = "Check a random sample, to learn how many pictures truly match, and how far to trust the results.";
  fill(view, notice("How good is this query?", text, make("form.inline", { onsubmit }, size, make("button.primary", {}, "Start the audit"))));
}

function drawQuestion() {
  const [first, second] = state.next;
  const actions = { yes: () => reply(first.turn, true), no: () => reply(first.turn, false), undo: takeBack };
  const stop = () => ((stopped = true), step("audit"));
  fill(
    view,
    make("div.asking", {}, question(first, ["Does this match ", make("em", {}, address.q), "?"], actions)),
    make(
      "aside",
      {},
      make("h3", {}, `Picture ${state.answered + 1} of ${state.size}`),
      make("progress", { value: state.answered, max: state.size, "aria-label": "Answered" }),
      make("p", {}, "The model's opinion is hidden, and it does not learn from these answers, so that they measure it fairly."),
      state.answered >= FEWEST && make("button", { "data-name": "stop", onclick: stop }, "Estimate now"),
    ),
  );
  preload(second);
}

function figure(title, interval, show, scale, meaning) {
  if (!interval) return make("div.card", {}, make("h3", {}, title), make("p.small", {}, "No picture reaches the threshold."));
  const at = (value) => `${(100 * value) / scale}%`;
  const range = make("i", { style: { left: at(interval.low), width: at(interval.high - interval.low) } });
  return make(
    "div.card",
    {},
    make("h3", {}, title),
    make("strong", {}, show(interval.estimate)),
    make("div.interval", {}, range, make("b", { style: { left: at(interval.estimate) } })),
    make("p", {}, `${show(interval.low)} to ${show(interval.high)}`),
    make("p.small", {}, meaning),
  );
}

function precisionForm() {
  const input = make("input", { type: "number", min: 1, max: 100, value: wanted, required: "", id: "wanted" });
  const problem = make("p.error", { role: "alert" });
  const onsubmit = (event) => {
    event.preventDefault();
    wanted = input.value;
    call("audit_threshold", { query: address.q, precision: wanted / 100 }).then(
      (found) => go({ p: found.threshold }, { replace: true }),
      (error) => (problem.textContent = error.message),
    );
  };
  const label = make("label", { for: "wanted" }, "I want a precision of");
  const set = make("button.primary", { "data-name": "set" }, "Set the threshold");
  return make("div.card", {}, make("form.inline", { onsubmit }, label, input, "%", set), problem);
}

async function drawReport() {
  const found = await load("audit_estimate", { query: address.q, threshold: threshold() });
  const cut = `${Math.round(1000 * threshold()) / 10}%`;
  const resume = () => ((stopped = false), drawQuestion());
  const report = [
    make("h2", {}, `From ${counted(state.answered, "answer")}, with 95% intervals`),
    make(
      "div.figures",
      {},
      figure("True matches", found.count, number, Math.max(1, 1.5 * found.count.high), `Among all ${number(found.images)} pictures, found or not.`),
      figure("Precision", found.precision, percent, 1, `Of the results from ${cut} up, the share that are right.`),
      figure("Recall", found.recall, percent, 1, `Of the true matches, the share that reach ${cut}.`),
    ),
    precisionForm(),
    found.notes.map((note) => make("p", {}, note)),
    make(
      "div.actions",
      {},
      make("button", { onclick: () => go({ view: "search" }) }, "See the matches"),
      state.next.length > 0 && make("button", { onclick: resume }, "Answer more"),
      mine.length > 0 && make("button", { "data-key": "u", onclick: takeBack }, "Undo the last answer"),
      another(),
    ),
    make("p.small", {}, "Saved for ", make("code", {}, "--audit"), ": ", make("code", {}, state.file)),
  ];
  if (!view.querySelector(".report")) view.scrollTop = 0;
  fill(view, make("div.report", {}, report));
}

const draw = () => (!state.size ? drawStart() : state.next.length && !stopped ? drawQuestion() : drawReport());

function start() {
  if (address.view !== "audit" || !status.usable) return;
  busy = false;
  if (address.q) step("audit");
  else fill(view, notice("What shall be audited?", "Enter a query above. An audit counts its true matches from a random sample."));
}

on("address", (changed) => {
  if (changed.has("q")) [state, mine, stopped] = [null, [], false];
  if (["q", "view", "p"].some((name) => changed.has(name))) start();
});
on("usable", start);
on("changed", () => !state && start());
