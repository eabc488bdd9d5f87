// The line under the query box: how the query was read, with the concept that Y and N answer for, and what
// else it may mean; or its error.

import { address, go } from "./address.js";
import { emit, on } from "./api.js";
import { $, fill, make } from "./dom.js";
import { status } from "./status.js";

let reading = { pieces: [], concepts: [], notes: [] };
let ran = reading; // of the query in the address, which the box may have moved on from
let notes = [];
let chosen = null;

/** The concepts that can be answered for, each with its `name` in the answers file and its `label`. */
export function concepts() {
  const taught = address.concept;
  const known = !taught || ran.concepts.some(({ name }) => name.toLowerCase() === taught.toLowerCase());
  return known ? ran.concepts : [{ name: taught, label: taught }, ...ran.concepts];
}

export function activeConcept() {
  const named = (wanted) => concepts().find(({ name }) => name.toLowerCase() === wanted?.toLowerCase());
  return named(chosen) ?? named(address.concept) ?? concepts()[0];
}

export function chooseConcept(concept) {
  if (!concept) return;
  chosen = concept.name;
  draw();
  emit("concepts");
}

function piece({ text, kind, concept }) {
  const at = concepts().findIndex(({ name }) => name === concept);
  if (at < 0 || reading !== ran) return make(`span.${kind}`, {}, text);
  const attributes = {
    "aria-pressed": concepts()[at] === activeConcept(),
    "data-name": concept,
    title: `Y and N answer for this concept${at < 9 ? ` (key ${at + 1})` : ""}`,
    onclick: () => chooseConcept(concepts()[at]),
  };
  return make("button.concept", attributes, text);
}

function draw() {
  if (!reading.pieces.length) {
    const example = (q) => make("button.example", { onclick: () => go({ q }) }, q);
    return fill($("#reading"), status.examples.length > 0 && make("span.lead", {}, "Try"), status.examples.map(example));
  }
  const all = [...new Set([...reading.notes, ...(reading === ran ? notes : [])])];
  const open = $("#reading details")?.open ? "" : null;
  const folded = make("details", { open }, make("summary", {}, all[0]), all.slice(1).map((note) => make("p", {}, note)));
  const others = reading.alternatives.map((q) => make("button.alternative", { onclick: () => go({ q }) }, q));
  const offer = others.length > 0 && make("span.lead.offer", {}, "Did you mean");
  fill($("#reading"), make("span.lead", {}, "Read as"), reading.pieces.map(piece), offer, others, all.length > 0 && folded);
}

on("read", (reply) => {
  reading = reply;
  if (reply.query === address.q) ran = reply;
  draw();
  emit("concepts");
});

on("misread", ({ message, query }) => {
  if (query === address.q) ran = { pieces: [], concepts: [], notes: [] };
  fill($("#reading"), make("p.error", { role: "alert" }, message));
});

on("notes", (found) => {
  notes = found;
  if (!$("#reading .error")) draw();
});

on("address", (changed) => {
  if (changed.has("q")) notes = [];
  if (!changed.has("concept")) return;
  chosen = null;
  emit("concepts");
});
