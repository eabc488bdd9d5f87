// Naming a new concept, and the strip that guides the picking of its first examples.

import { address, go } from "./address.js";
import { call, newestOnly, on } from "./api.js";
import { $, fill, make, problemLine, sheet } from "./dom.js";
import { status } from "./status.js";

const load = newestOnly();

async function guide() {
  $("#lesson").hidden = !address.concept || !status.usable;
  if ($("#lesson").hidden) return;
  const { label, query, yes, no, usable } = await load("concept", { name: address.concept });
  const picking = address.view === "search";
  const advice = picking ? "Find a few pictures that show it, and press ✓ on each." : "Answer a few questions.";
  const onwards = make("button.primary", { "data-name": "on", onclick: () => go({ view: "teach", q: query }) }, "Ask me about more");
  const done = () => go({ view: "search", concept: "", ...(usable && yes > 0 && { q: query }) });
  fill(
    $("#lesson"),
    make("span", {}, "Teaching ", make("strong", {}, label), `: ${yes} yes, ${no} no. ${advice}`),
    picking && yes > 0 && onwards,
    make("button", { "data-name": "done", onclick: done }, "Done"),
  );
}

$("#show-concept").addEventListener("click", () => {
  const name = make("input", { "aria-label": "Name", required: "", maxlength: 100, placeholder: "my bicycle" });
  const problem = problemLine(name);
  const onsubmit = (event) => {
    event.preventDefault();
    const begin = (concept) => ($("#sheet").close(), go({ view: "search", concept: concept.name }));
    call("concept", { name: name.value }).then(begin, (error) => (problem.textContent = error.message));
  };
  sheet(
    "New concept",
    make("p", {}, "Give it a name, then pick a few examples. The name then works in any query."),
    make("form.inline", { onsubmit }, name, make("button.primary", {}, "Pick examples")),
    problem,
  );
});

on("address", (changed) => (changed.has("concept") || changed.has("view")) && guide());
for (const event of ["usable", "changed", "answered"]) on(event, guide);
