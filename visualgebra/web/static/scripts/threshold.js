// Each query's own threshold, and the slider that sets it, over a histogram of the results.

import { address, go } from "./address.js";
import { call, on } from "./api.js";
import { $, fill, make } from "./dom.js";
import { recall, remember } from "./memory.js";
import { status } from "./status.js";

const USUAL = 0.5;
const BARS = 40;

/** The saved query that the address holds, if it holds one and nothing else. */
export function savedQuery(query = address.q) {
  const isQuery = (text) => text.toLowerCase() === query.toLowerCase();
  return status.named.find(({ name, typed, problem, assumption }) => !problem && !assumption && (isQuery(name) || isQuery(typed)));
}

const place = (query) => `threshold of ${savedQuery(query)?.line ?? query}`;

let known = Promise.resolve();
let given = null; // a threshold that the user did not choose

/** The address holds it, so that a shared search shows the same photos. The server counts in thousandths. */
export const threshold = () => Math.round(1000 * (address.p || USUAL)) / 1000;

/** Resolves once the address has its query's threshold. */
export const thresholdKnown = () => known;

/** A query with none gets its last in this tab, or else the one that it was saved with or that its audit set. */
function follow() {
  const query = address.q;
  if (!query || !status.usable) return;
  if (address.p && address.p !== given) remember(place(query), Number(address.p));
  given = null;
  if (address.p) return;
  const start = (p) => query === address.q && !address.p && go({ p: (given = String(p)) }, { replace: true });
  const last = recall(place(query));
  known = (last === undefined ? call("first_threshold", { query }) : Promise.resolve({ threshold: last })).then(
    (reply) => start(reply.threshold),
    () => start(USUAL),
  );
}

/** Let a saved query's own threshold hold again. */
export const forgetThreshold = (query) => remember(place(query), null);

export const thresholdText = () => `${Math.round(1000 * threshold()) / 10}%`;

/** `counts[i]` pictures have a probability of i thousandths or more. */
export const matches = ({ counts, total }) => (counts ? counts[Math.round(1000 * threshold())] : total);

export function drawThreshold({ counts }) {
  $("#threshold").hidden = !counts;
  if (!counts) return;
  const [step, least] = [1000 / BARS, threshold()];
  const sizes = Array.from({ length: BARS }, (_, at) => counts[at * step] - (at + 1 < BARS ? counts[(at + 1) * step] : 0));
  const tallest = Math.log1p(Math.max(1, ...sizes));
  const bar = (size, at) =>
    make((at + 0.5) / BARS >= least ? "i.in" : "i", { style: { height: `${(100 * Math.log1p(size)) / tallest}%` } });
  fill($("#histogram"), sizes.map(bar));
  $("#slider").value = 100 * least;
  $("#threshold output").textContent = thresholdText();
}

$("#slider").addEventListener("input", (event) => go({ p: event.target.value / 100 }, { replace: true }));
on("address", (changed) => (changed.has("q") || changed.has("p")) && follow());
on("usable", follow);
