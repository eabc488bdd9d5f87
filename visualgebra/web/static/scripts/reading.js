// The line under the query box: how the query was read, with the part that Y and N answer for, and what else it may
// mean; or its error.

import { address, go } from "./address.js";
import { call, emit, on } from "./api.js";
import { $, fill, make } from "./dom.js";
import { withExamples } from "./examples.js";
import { status } from "./status.js";

const NOTHING = { pieces: [], parts: [], notes: [], alternatives: [], examples: [] };

let inBox = NOTHING; // the reading of the box's text, which may have moved on from the address
let ran = NOTHING; // the reading of the query in the address
let coming = Promise.resolve(NOTHING);
let notes = [];
let chosen = null;

const read = (query) =>
  call("read", { query }).then(
    (reply) => ({ ...reply, query }),
    ({ message, span, offers = [] }) => ({ ...NOTHING, query, error: message, span, alternatives: offers }),
  );

/** Resolves to how a query is read. One that cannot be has an `error`, and perhaps the `span` of its mistake. */
export const readingOf = (query) => (query === address.q ? coming : read(query));

/** What can be answered for, each with its `name` in the answers file and its `label`. The whole query comes first. */
export function parts() {
  const taught = address.concept;
  const known = !taught || ran.parts.some(({ name }) => name.toLowerCase() === taught.toLowerCase());
  return known ? ran.parts : [{ name: taught, label: taught }, ...ran.parts];
}

export function activePart() {
  const named = (wanted) => parts().find(({ name }) => name.toLowerCase() === wanted?.toLowerCase());
  return named(chosen) ?? named(address.concept) ?? parts()[0];
}

/** The part that a digit chooses: 0 is the whole query. */
export const partOfKey = (digit) =>
  digit ? parts().filter(({ whole }) => !whole)[digit - 1] : (ran.parts.find(({ whole }) => whole) ?? ran.parts[0]);

const shortLabel = (part) => (part.whole ? "the whole search" : part.label);

export const examples = () => ran.examples;

export function choosePart(part) {
  if (!part) return;
  chosen = part.name;
  draw();
  emit("parts");
}

function chip(part, text = shortLabel(part)) {
  const key = part.whole ? 0 : parts().filter(({ whole }) => !whole).indexOf(part) + 1;
  const attributes = {
    "aria-pressed": part.name === activePart().name,
    "data-name": part.name,
    title: `Let ✓ and ✕ say whether a photo has this${key < 10 ? ` (key ${key})` : ""}`,
    onclick: () => choosePart(part),
  };
  return make("button.concept", attributes, text);
}

function piece({ text, kind, concept }) {
  const part = inBox.query === address.q && ran.parts.find(({ name }) => name === concept);
  return part ? chip(part, text) : make(`span.${kind}`, {}, withExamples(text, inBox.examples));
}

/** The parts that the reading does not show by themselves: the whole query, and the words of its phrases. */
function otherParts() {
  const others = ran.parts.filter(({ name }) => !inBox.pieces.some(({ concept }) => concept === name));
  return others.length > 0 && [make("span.lead", {}, "You can also mark"), others.map((part) => chip(part))];
}

const offers = (lead, kind, queries) =>
  queries.length > 0 && [make("span.lead", {}, lead), queries.map((q) => make(`button.${kind}`, { onclick: () => go({ q }) }, withExamples(q, inBox.examples)))];

/** The other queries that are offered for the one in the address, and any `more`, as buttons. */
export const offeredQueries = (more = []) => [...new Set([...more, ...ran.alternatives])].map((q) => make("button.offer", { onclick: () => go({ q }) }, `Search for ${q}`));

function foldedNotes() {
  const [first, ...rest] = new Set([...inBox.notes, ...(inBox.query === address.q ? notes : [])]);
  const open = $("#reading details")?.open ? "" : null;
  return first && make("details", { open }, make("summary", {}, first), rest.map((note) => make("p", {}, note)));
}

function draw() {
  const line = $("#reading");
  if (inBox.error) return fill(line, make("p.error", { role: "alert" }, inBox.error), offers("Did you mean", "alternative", inBox.alternatives));
  if (!inBox.pieces.length) return fill(line, inBox.query === "" && [offers("Try", "example", status.examples), foldedNotes()]);
  const reading = [make("span.lead", {}, "Read as"), inBox.pieces.map(piece), inBox.query === address.q && otherParts()];
  fill(line, reading, offers("Did you mean", "alternative", inBox.alternatives), foldedNotes());
}

/** Show the reading of the box's text, or nothing while that is not known. */
export function showReading(reading = NOTHING) {
  inBox = reading;
  draw();
}

function readAddress() {
  if (!status.usable) return;
  const mine = (coming = read(address.q));
  mine.then((reading) => {
    if (mine !== coming) return;
    ran = reading;
    draw();
    emit("parts");
  });
}

on("notes", (found) => {
  notes = found;
  draw();
});
on("address", (changed) => {
  if (changed.has("q")) [ran, notes] = [NOTHING, []], readAddress();
  if (changed.has("q") || changed.has("concept")) (chosen = null), emit("parts");
});
on("usable", readAddress);
on("changed", readAddress); // an answer can make a concept usable
