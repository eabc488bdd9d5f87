// Taking the work elsewhere: the matches as CSV or as files, the model, and the answers.

import { address } from "./address.js";
import { call } from "./api.js";
import { $, counted, fill, make, number, sheet, toast } from "./dom.js";
import { ranking } from "./search.js";
import { status } from "./status.js";
import { matches, threshold } from "./threshold.js";

const row = (title, text, control) => make("li", {}, make("div", {}, make("strong", {}, title), text), control);

function writing(title, text, label, route, body) {
  const outcome = make("p", { role: "status" }, text);
  async function onclick({ target }) {
    target.disabled = true;
    fill(outcome, "Working…");
    try {
      const { said, path, missing, command } = await call(route, body);
      const gone = missing > 0 && make("span.error", {}, ` Left out: ${counted(missing, "picture")} no longer in the folder, or changed.`);
      fill(outcome, said, " ", make("code", {}, path), gone, command && [". To search with it and your answers, here or in another folder:", make("code.command", {}, command)]);
    } catch (error) {
      fill(outcome, make("span.error", {}, error.message));
    }
    target.disabled = false;
  }
  return row(title, outcome, make("button", { onclick }, label));
}

function command() {
  const text = make("code.command", {}, "…");
  const copy = () =>
    navigator.clipboard.writeText(text.textContent).then(
      () => toast("The command is copied"),
      () => (getSelection().selectAllChildren(text), toast("The command is selected: copy it with your keys")),
    );
  const button = make("button", { "aria-label": "Copy the command", disabled: "", onclick: copy }, "Copy");
  call("command", { query: address.q, threshold: threshold() }).then(
    (reply) => ((text.textContent = reply.command), (button.disabled = false)),
    (error) => text.replaceWith(make("p.error", {}, error.message)),
  );
  return row("The command", [make("p", {}, "It gives these same results in a terminal, with your answers."), text], button);
}

$("#show-export").addEventListener("click", () => {
  const found = ranking();
  if (!found) return toast("There are no results to export yet");
  const chosen = { ranking: found.id, threshold: threshold() };
  const these = found.counts ? counted(matches(found), "match", "matches") : counted(found.total, "picture");
  const download = make("a.button", { href: `/matches.csv?${new URLSearchParams(chosen)}`, download: "" }, "Download");
  sheet(
    `Export ${these}`,
    !found.folder && make("p.error", {}, `Only ${number(found.images)} pictures have been searched so far.`),
    make(
      "ul.exports",
      {},
      row("A table", make("p", {}, "Each picture's id and probability, as CSV."), download),
      status.pictures && writing("The files", "Copies in a new folder, with their subfolders.", "Copy files", "copy", chosen),
      writing("The model", "All that it has learned, to search other folders with.", "Save", "save", { query: address.q, threshold: threshold() }),
      command(),
    ),
    make("p.small", {}, "Every answer is already saved in ", make("code", {}, status.places.answers)),
  );
});
