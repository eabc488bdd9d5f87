// The pictures of one order, fetched a page at a time as they are looked at.

import { call } from "./api.js";

const PAGE = 100;

export class Pages {
  items = new Map();
  asked = new Set();
  wanted = new Set();

  /** The pictures stand as in the ranking `order`, with the probabilities of the ranking `scores`. */
  constructor(order, scores, concepts, { loaded, failed }) {
    Object.assign(this, { order, scores, concepts, loaded, failed });
  }

  /** The picture at a position, if it is here yet. Pages that are scrolled past at speed are never fetched. */
  at(position) {
    const page = Math.floor(position / PAGE);
    if (!this.asked.has(page)) {
      this.wanted.delete(page);
      this.wanted.add(page);
      this.timer ??= setTimeout(() => this.fetchWanted(), 30);
    }
    return this.items.get(position);
  }

  fetchWanted() {
    const newest = [...this.wanted].slice(-3);
    this.wanted.clear();
    this.timer = null;
    for (const page of newest) this.fetch(page * PAGE).then(this.loaded, this.failed);
  }

  async fetch(position) {
    const start = position - (position % PAGE);
    const { order, scores, concepts } = this;
    this.asked.add(start / PAGE);
    const { items } = await call("page", { order, scores, concepts, start, count: PAGE });
    items.forEach((item, at) => this.items.set(start + at, item));
  }

  find(key) {
    return [...this.items].find(([, item]) => item.key === key) ?? [];
  }
}
