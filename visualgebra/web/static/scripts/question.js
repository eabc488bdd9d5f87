// One picture with one plain question, as the teach and audit views ask it.

import { keyed, make } from "./dom.js";
import { picture, pictureAddress, status } from "./status.js";

export function question(item, words, { yes, no, skip, undo }) {
  return make(
    "div.question",
    {},
    make("h2", { "aria-live": "polite" }, words),
    make("div.photo", { title: item.name }, picture(item, "large")),
    make(
      "div.choices",
      {},
      keyed("button.plain", "u", "Undo", undo),
      keyed("button.big.no", "n", "No", no),
      keyed("button.big.yes", "y", "Yes", yes),
      skip ? keyed("button.plain", "s", "Skip", skip) : make("span"),
    ),
  );
}

export function preload(item) {
  if (item && status.pictures) new Image().src = pictureAddress(item.key, "large");
}
