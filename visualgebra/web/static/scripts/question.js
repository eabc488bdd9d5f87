// One picture with one plain question, as the teach, audit and check views ask it. It can be answered once, and only
// while its picture shows.

import { fill, keyed, make, spinner } from "./dom.js";
import { outlined } from "./stage.js";
import { decoded, picture, pictureAddress, status } from "./status.js";

export function wordsOf({ label, attribute, statement }) {
  return [statement ? "Does this match " : "Does this show ", attribute && "something ", make("em", {}, label), "?"];
}

export class Question {
  element = make("div.question", {}, spinner());

  constructor({ yes, no, skip, undo }) {
    const once = (action) => () => this.element.ariaBusy === "false" && (this.wait(), action());
    this.choices = [keyed("button.big.no", "n", "No", once(no)), keyed("button.big.yes", "y", "Yes", once(yes))];
    if (skip) this.choices.push(keyed("button.plain", "s", "Skip", once(skip)));
    [this.words, this.photo] = [make("h2", { "aria-live": "polite" }), make("div.photo")];
    this.buttons = make("div.choices", {}, keyed("button.plain", "u", "Undo", undo), this.choices, !skip && make("span"));
    this.wait();
  }

  /** Take no answer until the next question is shown. */
  wait() {
    this.coming = null;
    this.setBusy(true);
  }

  setBusy(busy) {
    this.element.ariaBusy = busy;
    for (const button of this.choices) button.ariaDisabled = busy;
  }

  /** Ask about `item` once its picture has arrived, and resolve to whether that happened. `next` will follow it. */
  async ask(item, words, next) {
    this.wait();
    const frame = (this.coming = make("div", {}, picture(item, "large")));
    const image = await decoded(frame);
    if (frame !== this.coming) return false;
    this.item = item;
    fill(this.words, words);
    fill(this.photo, frame.firstChild, image && outlined(item.boxes ?? []), spinner());
    if (image) this.photo.style.setProperty("--shape", image.naturalWidth / image.naturalHeight);
    this.photo.title = item.name;
    if (!this.photo.parentNode) fill(this.element, this.words, this.photo, this.buttons);
    this.setBusy(false);
    if (next && status.pictures) new Image().src = pictureAddress(next.key, "large");
    return true;
  }
}
