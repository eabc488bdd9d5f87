// Saved queries, whose names later queries can use.

import { address, go } from "./address.js";
import { call } from "./api.js";
import { $, fill, make, sheet } from "./dom.js";
import { poll, status } from "./status.js";

$("#show-named").addEventListener("click", async () => {
  await poll();
  const name = make("input", { "aria-label": "Name for this query", required: "", maxlength: 100, placeholder: "A name for this query" });
  const [list, problem] = [make("ul.named"), make("p.error", { role: "alert" })];

  async function change(route, body) {
    try {
      await call(route, body);
      problem.textContent = name.value = "";
      await poll();
      draw();
    } catch (error) {
      problem.textContent = error.message;
    }
  }

  function row(saved) {
    const open = () => ($("#sheet").close(), go({ q: saved.typed }));
    const remove = { "aria-label": `Delete ${saved.name}`, onclick: () => change("unname", { name: saved.name }) };
    const text = [make("strong", {}, saved.name), make("span", {}, saved.query)];
    return make("li", {}, make("button.plain", { onclick: open }, text), make("button.plain.round", remove, "✕"));
  }

  const draw = () => fill(list, status.named.map(row));
  const onsubmit = (event) => (event.preventDefault(), change("name", { name: name.value, query: address.q }));
  sheet(
    "Saved queries",
    make("p", {}, address.q ? ["Name ", make("code", {}, address.q), ", and use the name in later queries."] : "Run a query first, then name it here."),
    address.q && make("form.inline", { onsubmit }, name, make("button.primary", {}, "Save")),
    problem,
    list,
    make("p.small", {}, "They are kept as a file for ", make("code", {}, "visualgebra tag"), ": ", make("code", {}, status.places.queries)),
  );
  draw();
});
