// A grid of any length, of which only the rows in view exist.

const GAP = 10;
const TALLEST = 16_000_000; // pixels: browsers stop laying out not far past this
const SPARE_ROWS = 2;
const DIVIDER = 44; // pixels

export class Grid {
  cells = new Map(); // by position
  length = 0;
  cut = 0; // the cells from here on start a new row, below the divider
  current = 0;

  /** `paint(cell, position)` fills a cell, now or whenever `repaint` is called. */
  constructor(scroller, paint) {
    Object.assign(this, { scroller, paint, plane: scroller.firstElementChild, divider: scroller.querySelector("[role=separator]") });
    scroller.addEventListener("scroll", () => this.draw(), { passive: true });
    new ResizeObserver(() => this.resize(this.length, this.cut)).observe(scroller);
    scroller.addEventListener("keydown", (event) => this.steer(event));
    // Once the mouse moves, keys must act on what it points at, and not on a cell that was focused before.
    scroller.addEventListener("mousemove", ({ movementX, movementY }) => {
      if ((movementX || movementY) && this.plane.contains(document.activeElement)) scroller.focus();
    });
    this.plane.addEventListener("focusin", (event) => this.mark(this.positionOf(event.target)));
  }

  positionOf(element) {
    return Number(element.closest(".tile").dataset.position);
  }

  /** The left and the top of a cell. */
  cornerOf(position) {
    const [start, top] = position < this.cut ? [0, 0] : [this.cut, this.dividerTop + DIVIDER];
    return [((position - start) % this.columns) * this.pitch, top + Math.floor((position - start) / this.columns) * this.pitch];
  }

  firstInView() {
    return this.pitch && this.cut === this.length ? Math.floor(this.scroller.scrollTop / this.pitch) * this.columns : 0;
  }

  resize(length, cut = length) {
    const width = this.plane.clientWidth;
    Object.assign(this, { length, cut });
    if (!width) return;
    this.columns = Math.max(2, Math.floor((width + GAP) / (184 + GAP)));
    this.pitch = (width + GAP) / this.columns;
    this.reach = Math.min(length, this.columns * Math.floor(TALLEST / this.pitch));
    this.current = Math.max(0, Math.min(this.current, this.reach - 1));
    this.dividerTop = Math.ceil(cut / this.columns) * this.pitch;
    this.divider.hidden = cut === length;
    Object.assign(this.divider.style, { top: `${this.dividerTop}px`, height: `${DIVIDER - GAP}px` });
    this.plane.style.height = `${this.reach ? this.cornerOf(this.reach - 1)[1] + this.pitch : 0}px`;
    this.draw();
  }

  draw() {
    if (!this.pitch) return;
    const { scrollTop, clientHeight } = this.scroller;
    const first = Math.max(0, Math.floor(scrollTop / this.pitch) - SPARE_ROWS) * this.columns;
    const last = (Math.ceil((scrollTop + clientHeight) / this.pitch) + SPARE_ROWS) * this.columns;
    const wanted = new Set(this.reach ? [this.current] : []); // which keeps the focus while it is scrolled away
    for (let position = first; position < Math.min(last, this.reach); position++) wanted.add(position);
    for (const [position, cell] of this.cells) {
      if (wanted.has(position)) continue;
      cell.querySelector("img")?.removeAttribute("src"); // so that its request does not hold up those in view
      cell.remove();
      this.cells.delete(position);
    }
    for (const position of wanted) {
      const { style } = this.cells.get(position) ?? this.add(position);
      style.width = style.height = `${this.pitch - GAP}px`;
      [style.left, style.top] = this.cornerOf(position).map((pixels) => `${pixels}px`);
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
    const page = this.columns * Math.max(1, Math.floor(this.scroller.clientHeight / this.pitch));
    const steps = { ArrowRight: 1, ArrowLeft: -1, ArrowDown: this.columns, ArrowUp: -this.columns };
    const step = { ...steps, PageDown: page, PageUp: -page, End: this.reach, Home: -this.reach }[event.key];
    if (!step || event.altKey || event.metaKey) return;
    event.preventDefault();
    const pointed = event.target === this.scroller && this.plane.querySelector(".tile:hover");
    this.focus((pointed ? this.positionOf(pointed) : this.current) + step);
  }
}
