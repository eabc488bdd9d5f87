// Saved queries, whose names later queries can use. Each keeps its threshold.

import { address, go } from "./address.js";
import { call } from "./api.js";
import { $, fill, make, problemLine, sheet, undoButton } from "./dom.js";
import { poll, status } from "./status.js";
import { forgetThreshold, savedQuery, threshold } from "./threshold.js";

/** Put back a saved query as it was. If it was edited and not deleted, it now has the name `editedTo`. */
export async function restoreQuery({ line, threshold }, editedTo) {
  await call("restore_query", { line, threshold, replaces: status.named.find(({ name }) => name === editedTo)?.line });
  await poll();
}

const undoing = (saved, editedTo) => undoButton(() => restoreQuery(saved, editedTo).then(() => showList(`${saved.name} is back.`)));

/** A form for one query. `saved` is the one that it edits, if it is not new. */
function editor(saved, { name, query, least }) {
  const fields = [
    make("input", { "aria-label": "Name for this query", required: "", maxlength: 100, placeholder: "A name for this query", value: name }),
    make("input", { "aria-label": "Query to save", required: "", maxlength: 4000, spellcheck: false, value: query }),
    make("input", { type: "number", min: 0, max: 100, step: 0.1, required: "", value: Math.round(1000 * least) / 10 }),
  ];
  const problem = problemLine(...fields);
  async function onsubmit(event) {
    event.preventDefault();
    const [name, query, percent] = fields.map((field) => field.value);
    try {
      const { warning } = await call("name", { name, query, threshold: percent / 100, replaces: saved?.line });
      await poll();
      forgetThreshold(name.trim());
      if (savedQuery()?.name === name.trim()) go({ p: percent / 100 }, { replace: true });
      showList([warning ?? `Saved ${name.trim()}.`, " ", saved && undoing(saved, name.trim())]);
    } catch (error) {
      problem.textContent = error.message;
    }
  }
  const from = make("label", {}, "Matches from ", fields[2], " %");
  return [make("form.editor", { onsubmit }, fields[0], fields[1], from, make("button.primary", {}, "Save")), problem];
}

function edit(saved) {
  const isOpen = saved.line === savedQuery()?.line;
  const least = isOpen ? threshold() : (saved.threshold ?? 0.5);
  sheet("Edit a saved query", editor(saved, { name: saved.name, query: saved.query, least }));
}

function row(saved, problem) {
  const { name, line, query, typed, assumption, found } = saved;
  const open = () => ($("#sheet").close(), go({ q: typed, ...(saved.threshold !== null && { p: saved.threshold }) }));
  const remove = () => call("unname", { name, line }).then(poll).then(() => showList([`Deleted ${name || line}. `, undoing(saved)]), (error) => (problem.textContent = error.message));
  const from = saved.threshold !== null && make("span.small", {}, `from ${Math.round(1000 * saved.threshold) / 10}%`);
  const text = [make("strong", {}, name), make("span", {}, query), from, saved.problem && make("span.error", {}, saved.problem)];
  text.push(found.map(({ text, fault }) => make(fault ? "span.finding.fault" : "span.finding", {}, text)));
  return make(
    "li",
    {},
    assumption ? make("div.assumed", {}, text) : make("button.plain", { onclick: saved.problem ? () => edit(saved) : open }, text),
    !assumption && make("button.plain", { "aria-label": `Edit ${name || line}`, onclick: () => edit(saved) }, "Edit"),
    make("button.plain.round", { "aria-label": `Delete ${name || line}`, onclick: remove }, "✕"),
  );
}

/** `outcome` says what a change that was just made did. */
function showList(outcome) {
  const [list, problem] = [make("ul.named"), problemLine()];
  const isNew = address.q && !savedQuery() && !outcome;
  const lead = isNew ? "Name this query, and use the name in later ones." : !address.q && "Run a query first, then name it here.";
  sheet(
    "Saved queries",
    (outcome || lead) && make("p", { role: "status" }, outcome || lead),
    isNew && editor(null, { name: "", query: address.q, least: threshold() }),
    list,
    problem,
    make("p.small", {}, "They are saved in ", make("code", {}, status.places.queries)),
  );
  call("saved").then(
    ({ named }) => fill(list, named.map((saved) => row(saved, problem))),
    (error) => (problem.textContent = error.message),
  );
}

$("#show-named").addEventListener("click", () => showList());
