// The large picture, with a box round each object of the query. Dragging, or a click on a box's label, chooses one object.

import { fill, make } from "./dom.js";
import { decoded, picture } from "./status.js";

const SMALLEST = 0.03; // of the picture's side: a shorter drag is a click

export const hue = (at) => `hue-${at % 6}`;

function placed([left, top, right, bottom]) {
  const sides = { left, top, width: right - left, height: bottom - top };
  return Object.fromEntries(Object.entries(sides).map(([side, share]) => [side, `${100 * share}%`]));
}

const looks = (object) => `${hue(object.hue ?? 0)}${object.answer === false ? ".denied" : ""}${object.p < 0.5 ? ".faint" : ""}`;

export const outline = (object, ...children) => make(`div.box.${looks(object)}`, { style: placed(object.box) }, children);

/** A layer with some bare `boxes`, which lies on a picture of a known `--shape`. */
export const outlined = (boxes) => make("div.outlines", {}, boxes.map((box) => outline({ box })));

export class Stage {
  chosen = null; // left, top, right and bottom, as shares of the picture
  object = null; // the one that was found there, unless the box was drawn by hand

  /** `changed` is called when an object is chosen or let go. `ready` resolves once the picture shows. */
  constructor(item, changed) {
    this.changed = changed;
    [this.boxes, this.labels, this.choice] = [make("div.boxes"), make("div.labels"), make("div.choice", { hidden: "" })];
    this.element = make("figure", { onpointerdown: (event) => this.drag(event) }, picture(item, "large"), this.boxes, this.choice, this.labels);
    this.ready = decoded(this.element).then((image) => image && this.element.style.setProperty("--shape", image.naturalWidth / image.naturalHeight));
    new ResizeObserver(() => this.spreadLabels()).observe(this.element);
  }

  showBoxes(boxes) {
    const tag = (object, at) => {
      const attributes = { title: "Choose this object", "data-name": `object ${at}`, onclick: () => this.choose(object.box, object) };
      return make(`button.${looks(object)}`, attributes, object.answer && "✓ ", object.label);
    };
    this.seen = boxes;
    fill(this.boxes, boxes.map((object) => outline(object)));
    fill(this.labels, boxes.map(tag));
    this.spreadLabels();
  }

  /** Put each label at its box's corner, or at the nearest height where it covers no other and stays in the picture. */
  spreadLabels() {
    const { clientWidth, clientHeight } = this.element;
    const taken = [];
    for (const [at, label] of [...this.labels.children].entries()) {
      const [width, height, [left, top] = [0, 0]] = [label.offsetWidth, label.offsetHeight + 1, this.seen[at]?.box];
      const x = Math.max(0, Math.min(left * clientWidth, clientWidth - width));
      const wanted = Math.min(top * clientHeight, clientHeight - height);
      const beside = taken.filter((other) => other.x < x + width && x < other.x + other.width);
      const isFree = (y) => y >= 0 && y + height <= clientHeight && beside.every((other) => Math.abs(other.y - y) > height - 0.5);
      const heights = [wanted, ...beside.flatMap(({ y }) => [y + height, y - height])].filter(isFree);
      const [y = wanted] = heights.sort((a, b) => Math.abs(a - wanted) - Math.abs(b - wanted));
      taken.push({ x, y, width });
      Object.assign(label.style, { left: `${x}px`, top: `${y}px` });
    }
  }

  choose(box, object = null) {
    [this.chosen, this.object] = [box, object];
    this.choice.hidden = !box;
    if (box) Object.assign(this.choice.style, placed(box));
    this.changed();
  }

  drag(start) {
    if (start.button || start.target.closest("button") || !this.element.querySelector("img")) return;
    const frame = this.element.getBoundingClientRect();
    const share = (value) => Math.max(0, Math.min(1, value));
    const point = ({ clientX, clientY }) => [share((clientX - frame.left) / frame.width), share((clientY - frame.top) / frame.height)];
    const follow = (event) => {
      const [[x0, y0], [x1, y1]] = [point(start), point(event)];
      const isBox = Math.abs(x1 - x0) > SMALLEST && Math.abs(y1 - y0) > SMALLEST;
      this.choose(isBox ? [Math.min(x0, x1), Math.min(y0, y1), Math.max(x0, x1), Math.max(y0, y1)] : null);
    };
    follow(start);
    this.element.setPointerCapture(start.pointerId);
    this.element.onpointermove = follow;
    this.element.onlostpointercapture = () => (this.element.onpointermove = null);
  }
}
