// Justified rows: each picture keeps its shape, and each row is scaled to fill the width.

export const GAP = 8;
const USUAL_SHAPE = 4 / 3; // of a picture that has not been fetched, or has no file
const [NARROWEST, WIDEST] = [0.5, 3];
const TALLEST = 16_000_000; // pixels: browsers stop laying out not far past this

export class Layout {
  starts = []; // each row's first position
  tops = [];
  heights = [];
  reach = 0; // how many pictures have a place
  height = 0;

  /** `shapes` maps a position to its width over its height. From `cut` on, the rows lie below a gap of `divider`. */
  constructor({ length = 0, cut = 0, width = 0, shapes = new Map(), divider = 0 } = {}) {
    Object.assign(this, { width, shapes: new Map(shapes), usual: Math.max(120, Math.min(200, width / 2.4)) });
    this.addRows(cut);
    this.dividerTop = this.height;
    if (cut < length) (this.height += divider), this.addRows(length);
  }

  shapeAt(position) {
    return Math.max(NARROWEST, Math.min(WIDEST, this.shapes.get(position) ?? USUAL_SHAPE));
  }

  /** A row takes one more picture for as long as that brings it nearer to the usual height. */
  addRows(end) {
    while (this.reach < end && this.height < TALLEST) {
      const start = this.reach;
      let [sum, height] = [0, Infinity];
      while (this.reach < end) {
        const lower = (this.width - GAP * (this.reach - start)) / (sum + this.shapeAt(this.reach));
        if (this.reach > start && height / this.usual < this.usual / lower) break;
        [sum, height] = [sum + this.shapeAt(this.reach++), lower];
      }
      if (this.reach === end && height > 1.3 * this.usual) height = this.usual; // a short last row is not blown up
      this.starts.push(start), this.tops.push(this.height), this.heights.push(height);
      this.height += height + GAP;
    }
  }

  rowOf(position) {
    return lastAtMost(this.starts, position);
  }

  rowAt(top) {
    return lastAtMost(this.tops, top);
  }

  startOf(row) {
    return this.starts[Math.max(0, row)] ?? this.reach;
  }

  placeOf(position) {
    const row = this.rowOf(position);
    const [top, height] = [this.tops[row], this.heights[row]];
    let left = 0;
    for (let before = this.starts[row]; before < position; before++) left += height * this.shapeAt(before) + GAP;
    return { left, top, width: height * this.shapeAt(position), height };
  }

  /** The picture so many rows straight below another. */
  below(position, rows) {
    const { left, width } = this.placeOf(position);
    const row = Math.max(0, Math.min(this.rowOf(position) + rows, this.starts.length - 1));
    let found = this.starts[row];
    while (found + 1 < this.startOf(row + 1) && this.placeOf(found + 1).left <= left + width / 2) found++;
    return found;
  }
}

function lastAtMost(sorted, value) {
  let [low, high] = [0, sorted.length - 1];
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if (sorted[middle] <= value) low = middle;
    else high = middle - 1;
  }
  return low;
}
