// What an audit found: the count, the precision and the recall, a threshold, and the answers, which can be corrected.

import { address, go } from "./address.js";
import { votes } from "./answers.js";
import { call, emit } from "./api.js";
import { counted, fill, make, number, offerUndo, percent, problemLine, sentence, toast } from "./dom.js";
import { threshold, thresholdKnown, thresholdText } from "./threshold.js";
import { listedTile } from "./tile.js";

const MORE = 50; // pictures that extend an audit

let wanted = 90;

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
    make("p", {}, show(interval.low) === show(interval.high) ? "Exactly" : `${show(interval.low)} to ${show(interval.high)}`),
    make("p.small", {}, meaning),
  );
}

function precisionForm(file) {
  const input = make("input", { type: "number", min: 1, max: 100, value: wanted, required: "", id: "wanted" });
  const problem = problemLine(input);
  const onsubmit = (event) => {
    event.preventDefault();
    wanted = input.value;
    call("audit_threshold", { query: address.q, file, precision: wanted / 100 }).then(
      ({ threshold: p, saved_with: names }) => {
        go({ p }, { replace: true });
        toast(`The threshold is now ${thresholdText()}${names.length ? `, also in the saved query ${names.join(", ")}` : ""}`);
      },
      (error) => (problem.textContent = error.message),
    );
  };
  const label = make("label", { for: "wanted" }, "I want a precision of");
  const set = make("button.primary", { "data-name": "set" }, "Set the threshold");
  return make("div.card", {}, make("form.inline", { onsubmit }, label, input, "%", set), problem);
}

async function figures({ file, old }) {
  let found;
  try {
    await thresholdKnown();
    found = await call("audit_estimate", { query: address.q, file, threshold: threshold() });
  } catch (error) {
    return make("p", {}, sentence(error.message));
  }
  const cut = thresholdText();
  const cards = [
    figure("True matches", found.count, number, Math.max(1, 1.5 * found.count.high), `Among all ${number(found.images)} pictures, found or not.`),
    figure("Precision", found.precision, percent, 1, `Of the results from ${cut} up, the share that are right.`),
    figure("Recall", found.recall, percent, 1, `Of the true matches, the share that reach ${cut}.`),
  ];
  return [make("div.figures", {}, cards), found.notes.map((note) => make("p", {}, sentence(note))), !old && precisionForm(file)];
}

async function remove(file) {
  const changed = () => (address.audit === file && go({ audit: "" }, { replace: true }), emit("audits"));
  try {
    await call("audit_delete", { file });
    changed();
    offerUndo("The audit is deleted", () => call("audit_restore", { file }).then(changed));
  } catch (error) {
    toast(error.message, { failed: true });
  }
}

/** A list, which fills itself, of all the audits but the one in this `file`. */
export function otherAudits(file = "") {
  const section = make("section.audits");
  const row = ({ file, query, size, answered, problem }) => {
    const cross = make("button.plain.round", { "aria-label": `Delete the audit of ${query ?? file}`, onclick: () => remove(file) }, "✕");
    if (problem) return make("li", {}, make("p.error", {}, problem), cross);
    const text = [make("strong", {}, query), make("span", {}, `${number(answered)} of ${number(size)} answered`)];
    return make("li", {}, make("button.plain", { onclick: () => go({ q: query, audit: file }) }, text), cross);
  };
  call("audits").then(({ audits }) => {
    const rows = audits.filter((each) => !file.endsWith(each.file)).map(row);
    if (rows.length) fill(section, make("h3", {}, file ? "Other audits" : "Your audits"), make("ul.named", {}, rows));
  }, () => {});
  return section;
}

/** Resolves to the report on an audit. It has figures where there are `enough` answers. */
export async function report(state, enough, { resume, extend, correct, another }) {
  const { file, old, answered, done, next } = state;
  const tile = (item) => listedTile(item, item.value ? "yes" : "no", votes(item.name, item.value, (value) => correct(item.turn, value)));
  const reason = old && `${sentence(old)} What follows is as it stood before then.`;
  return make(
    "div.report",
    {},
    old && make("p.old", { role: "status" }, make("strong", {}, "This audit is old. "), reason),
    make("h2", {}, enough ? `From ${counted(answered, "answer")}, with 95% intervals` : `${counted(answered, "answer")}: too few for an estimate`),
    enough && (await figures(state)),
    make(
      "div.actions",
      {},
      make("button", { onclick: () => go({ view: "search" }) }, "See the matches"),
      next.length > 0 && make("button", { onclick: resume }, "Answer more"),
      !next.length && !old && make("button", { onclick: () => extend(MORE) }, `Check ${MORE} more`),
      make(old ? "button.primary" : "button", { onclick: another }, "Start a new audit"),
      make("button.plain", { onclick: () => remove(state.name) }, "Delete this audit"),
    ),
    done.length > 0 && make("section", {}, make("h3", {}, "Your answers, to correct"), make("div.listed", { role: "list" }, done.map(tile))),
    otherAudits(file),
    make("p.small", {}, "This audit is saved in ", make("code", {}, file)),
  );
}
