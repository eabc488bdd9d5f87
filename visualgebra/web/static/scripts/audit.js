// The audit view: a random sample to check, one picture at a time, and then its report.

import { address, go } from "./address.js";
import { call, inOrder, on } from "./api.js";
import { $, fill, make, notice, spinner, toast } from "./dom.js";
import { Question } from "./question.js";
import { otherAudits, report } from "./report.js";
import { status } from "./status.js";

const SIZES = [50, 100, 200];
const FEWEST = 20; // answers before an estimate is offered

const view = $("#audit");
const inTurn = inOrder();
const progress = make("aside");
let question = null;
let state = null;
let stopped = false;

const shown = () => [address.view, address.q, address.audit].join();

/** Ask the server for a change, once the earlier ones are made, and show the audit as it then stands. */
function step(route, fields = () => ({})) {
  const wanted = shown();
  inTurn(async () => {
    if (wanted !== shown()) return;
    const which = { query: address.q, file: address.audit || state?.file };
    try {
      const now = await call(route, { ...which, ...fields() }).catch((error) => {
        if (route === "audit") throw error;
        toast(`Not saved. ${error.message}`, { failed: true });
        return call("audit", which);
      });
      if (wanted === shown()) (state = now), await draw();
    } catch (error) {
      const again = make("button", { onclick: open }, "Try again");
      if (wanted === shown()) fill(view, notice("This audit cannot be shown now", error.message, again, otherAudits()));
    }
  });
}

function takeBack() {
  if (!state.done.length) return toast("Nothing to undo here");
  question.wait();
  step("audit_answer", () => ({ turn: state.done.at(-1)?.turn ?? state.next[0].turn, value: null }));
}

function reply(value) {
  const { turn } = question.item;
  step("audit_answer", () => ({ turn, value }));
}

function drawStart() {
  const size = make("select", { "aria-label": "Pictures to check" }, SIZES.map((value) => make("option", { value }, `${value} pictures`)));
  size.value = 100;
  const onsubmit = (event) => {
    event.preventDefault();
    fill(view, notice("Drawing the sample", null, spinner()));
    go({ audit: "" }, { replace: true });
    stopped = false;
    step("audit_draw", () => ({ size: Number(size.value), file: undefined }));
  };
  const form = make("form.inline", { onsubmit }, size, make("button.primary", {}, "Start the audit"));
  const text = "Check a random sample, to learn how many pictures truly match, and how far to trust the results.";
  fill(view, notice("How good is this query?", text, form, otherAudits()));
}

function drawQuestion() {
  const [first, second] = state.next;
  if (!question?.element.isConnected) {
    question = new Question({ yes: () => reply(true), no: () => reply(false), undo: takeBack });
    fill(view, make("div.asking", {}, question.element), progress);
  }
  const stop = () => ((stopped = true), step("audit"));
  const parts = [
    make("h3", {}, `Picture ${state.answered + 1} of ${state.size}`),
    make("progress", { value: state.answered, max: state.size, "aria-label": "Answered" }),
    make("p", {}, "The model's opinion is hidden, and it does not learn from these answers, so that they measure it fairly."),
    make("button", { "data-name": "stop", onclick: stop }, state.answered >= FEWEST ? "Estimate now" : "Review the answers"),
  ];
  question.ask(first, ["Does this match ", make("em", {}, address.q), "?"], second).then((asked) => asked && fill(progress, parts));
}

async function drawReport() {
  const wanted = shown();
  const actions = {
    resume: () => ((stopped = false), step("audit")),
    extend: (size) => ((stopped = false), step("audit_extend", () => ({ size }))),
    correct: (turn, value) => step("audit_answer", () => ({ turn, value, corrects: true })),
    another: drawStart,
  };
  const content = await report(state, state.answered >= Math.min(FEWEST, state.size), actions);
  if (wanted !== shown()) return;
  if (!view.querySelector(".report")) view.scrollTop = 0;
  fill(view, content);
}

const draw = () => (!state.size ? drawStart() : state.next.length && !stopped ? drawQuestion() : drawReport());

function open() {
  if (address.view !== "audit" || !status.usable) return;
  if (!address.q) {
    const text = "Enter a query above. An audit counts its true matches from a random sample.";
    return fill(view, notice("What shall be audited?", text, otherAudits()));
  }
  if (!state) fill(view, notice("Audit", null, spinner()));
  step("audit");
}

on("address", (changed) => {
  if (changed.has("q") || changed.has("audit")) [state, stopped] = [null, false];
  const isReported = changed.has("p") && view.querySelector(".report");
  if (isReported || ["q", "audit", "view"].some((name) => changed.has(name))) open();
});
on("audits", () => (([state, stopped] = [null, false]), open()));
on("usable", open);
on("changed", () => (!state || view.querySelector(".report")) && open());
