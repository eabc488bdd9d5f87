// The probability slider, over a histogram of the results.

import { go, threshold } from "./address.js";
import { $, fill, make } from "./dom.js";

const BARS = 40;

/** `counts[i]` pictures have a probability of i thousandths or more. */
export const matches = ({ counts, total }) => (counts ? counts[Math.round(1000 * threshold())] : total);

export function drawThreshold({ counts }) {
  $("#threshold").hidden = !counts;
  if (!counts) return;
  const step = 1000 / BARS;
  const sizes = Array.from({ length: BARS }, (_, at) => counts[at * step] - (at + 1 < BARS ? counts[(at + 1) * step] : 0));
  const tallest = Math.log1p(Math.max(1, ...sizes));
  const bar = (size, at) =>
    make((at + 0.5) / BARS >= threshold() ? "i.in" : "i", { style: { height: `${(100 * Math.log1p(size)) / tallest}%` } });
  fill($("#histogram"), sizes.map(bar));
  $("#slider").value = 100 * threshold();
  $("#threshold output").textContent = `≥ ${Math.round(1000 * threshold()) / 10}%`;
}

$("#slider").addEventListener("input", (event) => go({ p: event.target.value / 100 }, { replace: true }));
