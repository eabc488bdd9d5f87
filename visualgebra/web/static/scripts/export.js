// Taking the work elsewhere: the matches as CSV or as files, the model, and the answers.

import { threshold } from "./address.js";
import { call } from "./api.js";
import { $, counted, fill, make, number, sheet, toast } from "./dom.js";
import { ranking } from "./search.js";
import { status } from "./status.js";
import { matches } from "./threshold.js";

const row = (title, text, control) => make("li", {}, make("div", {}, make("strong", {}, title), text), control);

function writing(title, text, label, route, body) {
  const outcome = make("p", { role: "status" }, text);
  async function onclick({ target }) {
    target.disabled = true;
    fill(outcome, "Working…");
    try {
      const { said, path } = await call(route, body);
      fill(outcome, said, " ", make("code", {}, path));
    } catch (error) {
      fill(outcome, make("span.error", {}, error.message));
    }
    target.disabled = false;
  }
  return row(title, outcome, make("button", { onclick }, label));
}

$("#show-export").addEventListener("click", () => {
  const found = ranking();
  if (!found) return toast("There are no results to export yet");
  const chosen = { ranking: found.id, threshold: threshold() };
  const these = found.counts ? counted(matches(found), "match", "matches") : counted(found.total, "picture");
  const download = make("a.button", { href: `/matches.csv?${new URLSearchParams(chosen)}`, download: "" }, "Download");
  sheet(
    `Export ${these}`,
    status.phase !== "ready" && make("p.error", {}, `Only ${number(found.images)} pictures have been searched so far.`),
    make(
      "ul.exports",
      {},
      row("A table", make("p", {}, "Each picture's id and probability, as CSV."), download),
      status.pictures && writing("The files", "Copies in a new folder, with their subfolders.", "Copy", "copy", chosen),
      writing("The model", "All that it has learned, to search other folders with.", "Save", "save", {}),
    ),
    make("p.small", {}, "Every answer is already saved, for ", make("code", {}, "--labels"), ": ", make("code", {}, status.places.answers)),
  );
});
