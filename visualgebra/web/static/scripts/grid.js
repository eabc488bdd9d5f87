// A grid of any length, of which only the rows in view exist.

import { GAP, Layout } from "./layout.js";

const SPARE_ROWS = 2;
const DIVIDER = 44; // pixels

export class Grid {
  cells = new Map(); // by position
  layout = new Layout();
  length = 0;
  cut = 0; // the cells from here on start a new row, below the divider
  current = 0;

  /** `paint(cell, position)` fills a cell, now or whenever `repaint` is called. */
  constructor(scroller, paint) {
    Object.assign(this, { scroller, paint, plane: scroller.firstElementChild, divider: scroller.querySelector("[role=separator]") });
    scroller.addEventListener("scroll", () => this.draw(), { passive: true });
    new ResizeObserver(() => (this.plane.clientWidth === this.layout.width ? this.draw() : this.arrange())).observe(scroller);
    scroller.addEventListener("keydown", (event) => this.steer(event));
    this.plane.addEventListener("focusin", (event) => this.mark(this.positionOf(event.target)));
  }

  get reach() {
    return this.layout.reach;
  }

  positionOf(element) {
    return Number(element.closest(".tile").dataset.position);
  }

  firstInView() {
    return this.reach ? this.layout.startOf(this.layout.rowAt(this.scroller.scrollTop)) : 0;
  }

  /** `shapes` maps a position to its picture's width over its height, as far as that is known. */
  resize(length, cut = length, shapes = this.shapes) {
    Object.assign(this, { length, cut, shapes });
    this.arrange();
  }

  /** Lay the rows out anew. The picture with the focus, or else the first in view, stays at its height on the screen. */
  arrange() {
    const { length, cut, shapes, scroller, layout: old } = this;
    const [width, scrollTop, isFocused] = [this.plane.clientWidth, scroller.scrollTop, this.isInView(document.activeElement)];
    if (!width) return;
    const anchor = isFocused ? this.current : this.firstInView();
    this.layout = new Layout({ length, cut, width, shapes, divider: DIVIDER });
    this.current = Math.max(0, Math.min(this.current, this.reach - 1));
    this.divider.hidden = cut === length;
    Object.assign(this.divider.style, { top: `${this.layout.dividerTop}px`, height: `${DIVIDER - GAP}px` });
    this.plane.style.height = `${this.layout.height}px`;
    const shift = scrollTop && anchor < Math.min(old.reach, this.reach) && this.layout.placeOf(anchor).top - old.placeOf(anchor).top;
    if (shift) scroller.scrollTop = scrollTop + shift;
    this.draw();
  }

  isInView(element) {
    const [own, frame] = [element, this.scroller].map((each) => each.getBoundingClientRect());
    return this.plane.contains(element) && own.bottom > frame.top && own.top < frame.bottom;
  }

  draw() {
    const [{ layout }, { scrollTop, clientHeight }] = [this, this.scroller];
    const first = layout.startOf(layout.rowAt(scrollTop) - SPARE_ROWS);
    const last = layout.startOf(layout.rowAt(scrollTop + clientHeight) + SPARE_ROWS + 1);
    const wanted = new Set(this.reach ? [this.current] : []); // which keeps the focus while it is scrolled away
    for (let position = first; position < last; position++) wanted.add(position);
    for (const [position, cell] of this.cells) {
      if (wanted.has(position)) continue;
      cell.querySelector("img")?.removeAttribute("src"); // so that its request does not hold up those in view
      cell.remove();
      this.cells.delete(position);
    }
    for (const position of wanted) {
      const { style } = this.cells.get(position) ?? this.add(position);
      for (const [side, pixels] of Object.entries(layout.placeOf(position))) style[side] = `${pixels}px`;
    }
  }

  add(position) {
    const cell = document.createElement("div");
    cell.className = "tile";
    cell.role = "listitem";
    cell.dataset.position = position;
    cell.ariaPosInSet = position + 1;
    cell.tabIndex = position === this.current ? 0 : -1;
    this.cells.set(position, cell);
    this.plane.append(cell);
    this.paint(cell, position);
    return cell;
  }

  repaint() {
    for (const [position, cell] of this.cells) this.paint(cell, position);
  }

  /** Make this the one cell that Tab reaches. */
  mark(position) {
    this.current = position;
    for (const [at, cell] of this.cells) cell.tabIndex = at === position ? 0 : -1;
  }

  focus(position = this.current) {
    if (!this.reach) return;
    this.mark(Math.max(0, Math.min(position, this.reach - 1)));
    this.draw();
    this.cells.get(this.current).focus({ preventScroll: true });
    this.cells.get(this.current).scrollIntoView({ block: "nearest" });
  }

  steer(event) {
    const page = Math.max(1, Math.floor(this.scroller.clientHeight / this.layout.usual));
    const rows = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page }[event.key];
    const step = { ArrowRight: 1, ArrowLeft: -1, End: this.reach, Home: -this.reach }[event.key];
    if (!(rows || step) || !this.reach || event.altKey || event.metaKey) return;
    event.preventDefault();
    const pointed = event.target === this.scroller && this.plane.querySelector(".tile:hover");
    const from = pointed ? this.positionOf(pointed) : this.current;
    this.focus(rows ? this.layout.below(from, rows) : from + step);
  }
}
