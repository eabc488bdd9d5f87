// Starts the page, and shows the view that the address names. A view is a tab in the header, a section of the same
// id, and a script that is imported here.

import { address, go, link } from "./address.js";
import { on } from "./api.js";
import "./audit.js";
import "./check.js";
import "./concept.js";
import { $ } from "./dom.js";
import "./export.js";
import "./keys.js";
import "./named.js";
import "./querybox.js";
import "./review.js";
import { poll, status } from "./status.js";
import "./teach.js";

const tabs = document.querySelectorAll("nav a");

function showView() {
  document.title = [address.q, "visualgebra"].filter(Boolean).join(" · ");
  for (const tab of tabs) {
    const { view } = tab.dataset;
    tab.hidden = view === "check" && !status.labelled;
    tab.href = link({ view, image: "" });
    tab.ariaCurrent = view === address.view ? "page" : null;
    $(`#${view}`).hidden = view !== address.view || !status.usable;
  }
}

for (const tab of tabs) {
  tab.addEventListener("click", (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go({ view: tab.dataset.view, image: "" });
  });
}
for (const dialog of document.querySelectorAll("dialog")) {
  dialog.addEventListener("mousedown", (event) => event.target === dialog && event.detail < 2 && dialog.close());
}

on("address", showView);
on("usable", showView);
showView();
if (!address.q && address.view === "search") $("#query").focus();
poll();
