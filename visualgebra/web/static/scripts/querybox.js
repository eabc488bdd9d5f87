// The query box: its completions, and the colours and the error's mark that lie under its text.

import { address, go } from "./address.js";
import { on } from "./api.js";
import { completions } from "./completion.js";
import { $, fill, make } from "./dom.js";
import { withExamples } from "./examples.js";
import { readingOf, showReading } from "./reading.js";
import { status } from "./status.js";
import { leaveBox, searched } from "./typing.js";

const QUOTED = /"(?:[^"\\]|\\.)*"?/;
const OPERATOR = /(?<![^\s(),])(?:and|or|xor|not|(?:at least|at most|exactly) \d+ of)(?![^\s(),])|[()&|~^!]/;
const TOKENS = new RegExp(`(${QUOTED.source})|(${OPERATOR.source})`, "gi");
const PAUSE = 700;

const input = $("#query");
const list = $("#completions");
let options = [];
let chosen = -1;
let timer;
let marks = {}; // the `span` of the mistake in the box's text, and its `examples`

function coloured(text) {
  const parts = [];
  let end = 0;
  for (const found of text.matchAll(TOKENS)) {
    if (!found[2]) continue;
    parts.push(text.slice(end, found.index), make("span.operator", {}, found[2]));
    end = found.index + found[2].length;
  }
  return [...parts, text.slice(end)];
}

/** `span` counts characters, as Python does. Until the box is edited, an example shows as its thumbnail. */
function paint() {
  const [{ span, examples }, characters] = [marks, [...input.value]];
  if (examples?.length && document.activeElement !== input) return fill($("#query-marks"), withExamples(input.value, examples, coloured));
  const [start, end] = span ?? [0, 0];
  const part = (from, to) => characters.slice(from, to).join("");
  const mark = span && make("mark", {}, part(start, Math.max(end, start + 1)) || " ");
  fill($("#query-marks"), coloured(part(0, start)), mark, coloured(part(span ? Math.max(end, start + 1) : 0)));
  followScroll();
}

function followScroll() {
  $("#query-marks").scrollLeft = input.scrollLeft;
}

function offer(found) {
  options = found;
  chosen = -1;
  drawOptions();
}

function drawOptions() {
  list.hidden = !options.length;
  input.setAttribute("aria-expanded", !list.hidden);
  input.setAttribute("aria-activedescendant", chosen < 0 ? "" : `option-${chosen}`);
  const row = (option, at) => {
    const onmousedown = (event) => (event.preventDefault(), accept(option));
    const attributes = { id: `option-${at}`, role: "option", "aria-selected": at === chosen, onmousedown };
    return make("li", attributes, make("span", {}, option.text), make("small", {}, option.kind));
  };
  fill(list, options.map(row));
  const indent = (options[0]?.start ?? 0) * 9 - input.scrollLeft; // about where the word begins
  list.style.left = `${Math.max(0, Math.min(indent, input.form.clientWidth - list.offsetWidth))}px`;
}

function accept({ text, start }) {
  input.setRangeText(/[(=]$/.test(text) ? text : `${text} `, start, input.selectionStart, "end");
  typed();
}

/** Show how the box's text is read, or what is wrong with it. A word that is `halfTyped` is not wrong yet. */
async function check(halfTyped = false) {
  clearTimeout(timer);
  if (!status.usable) return;
  const query = input.value;
  const reading = await readingOf(query);
  if (query !== input.value) return;
  if (halfTyped && reading.error) return showReading();
  input.ariaInvalid = Boolean(reading.error);
  marks = reading;
  paint();
  showReading(reading);
}

function typed() {
  const wasWrong = input.ariaInvalid === "true";
  input.ariaInvalid = false;
  if (wasWrong) showReading(); // that error was about another text
  marks = {};
  paint();
  offer(completions(input.value.slice(0, input.selectionStart), status));
  clearTimeout(timer);
  const begun = input.value.slice(options[0]?.start ?? Infinity);
  timer = setTimeout(check, PAUSE, Boolean(begun) && options.every(({ text }) => text !== begun));
}

function showAddress() {
  input.value = address.q;
  marks = {};
  offer([]);
  paint();
  check();
}

input.addEventListener("input", typed);
input.addEventListener("scroll", followScroll);
input.addEventListener("keyup", followScroll);
input.addEventListener("focus", paint);
input.addEventListener("blur", () => (offer([]), paint()));
input.addEventListener("keydown", (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const begun = chosen >= 0 || options[0]?.start < input.selectionStart; // else Tab leaves the box, as usual
  if (event.isComposing) return;
  if (step && options.length) {
    chosen = (Math.max(chosen, step > 0 ? -1 : 0) + step + options.length) % options.length;
    drawOptions();
  } else if (event.key === "Enter" && chosen >= 0) accept(options[chosen]);
  else if (event.key === "Tab" && !event.shiftKey && begun) accept(options[Math.max(chosen, 0)]);
  else if (event.key === "Escape") options.length ? offer([]) : input.blur();
  else if (event.key === "ArrowDown") leaveBox();
  else return;
  event.preventDefault();
});

$("#query-form").addEventListener("submit", (event) => {
  event.preventDefault();
  const query = input.value.trim();
  if (query === address.q) showAddress();
  else go({ q: query, image: "", ...(address.concept && { view: "search" }) }); // which is where examples are picked
  searched();
});

on("address", (changed) => changed.has("q") && showAddress());
on("mistake", ({ query, span }) => query === input.value && ((marks = { span }), (input.ariaInvalid = true), paint()));
on("usable", () => check());
on("changed", () => input.value === address.q && check());
showAddress();
