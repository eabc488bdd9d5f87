// A grid of any length, of which only the rows in view exist.

const GAP = 10;
const TALLEST = 16_000_000; // pixels: browsers stop laying out not far past this
const SPARE_ROWS = 2;

export class Grid {
  cells = new Map(); // by position
  length = 0;
  current = 0;

  /** `paint(cell, position)` fills a cell, now or whenever `repaint` is called. */
  constructor(scroller, paint) {
    Object.assign(this, { scroller, paint, plane: scroller.firstElementChild });
    scroller.addEventListener("scroll", () => this.draw(), { passive: true });
    new ResizeObserver(() => this.resize(this.length)).observe(scroller);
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

  resize(length) {
    const width = this.plane.clientWidth;
    this.length = length;
    if (!width) return;
    this.columns = Math.max(2, Math.floor((width + GAP) / (184 + GAP)));
    this.pitch = (width + GAP) / this.columns;
    this.reach = Math.min(length, this.columns * Math.floor(TALLEST / this.pitch));
    this.current = Math.max(0, Math.min(this.current, this.reach - 1));
    this.plane.style.height = `${Math.ceil(this.reach / this.columns) * this.pitch}px`;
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
      style.left = `${(position % this.columns) * this.pitch}px`;
      style.top = `${Math.floor(position / this.columns) * this.pitch}px`;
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
