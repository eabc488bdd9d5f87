// The pictures of one order, fetched a page at a time as they are looked at.

import { call } from "./api.js";

const PAGE = 100;
export const RETRY = 1000; // milliseconds before a page that failed is asked for again

export class Pages {
  items = new Map();
  asked = new Set();
  wanted = new Set();

  /** The pictures stand as in the ranking `order`, with the probabilities of the ranking `scores`. `shapes` gains theirs. */
  constructor(order, scores, concepts, { shapes, repaint, failed }) {
    Object.assign(this, { order, scores, concepts, shapes, repaint, failed });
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
    for (const page of newest) this.fetch(page * PAGE).then(this.repaint, this.failed);
  }

  async fetch(position) {
    const page = Math.floor(position / PAGE);
    const { order, scores, concepts } = this;
    this.asked.add(page);
    try {
      const { items } = await call("page", { order, scores, concepts, start: page * PAGE, count: PAGE });
      items.forEach((item, at) => (this.items.set(page * PAGE + at, item), this.shapes.set(page * PAGE + at, item.shape)));
    } catch (error) {
      setTimeout(() => (this.asked.delete(page), this.repaint()), RETRY); // which asks again if it is still in view
      throw error;
    }
  }

  /** The position and the item of a picture that has been fetched. */
  find(key) {
    return [...this.items].find(([, item]) => item.key === key) ?? [];
  }

  /** Resolves to the position of any picture, or to null if the order leaves it out. */
  async positionOf(key) {
    return this.find(key)[0] ?? (await call("position", { order: this.order, key })).position;
  }

  /** Resolves to the picture at a position, once its page is here. */
  async itemAt(position) {
    if (!this.items.has(position)) await this.fetch(position);
    return this.items.get(position);
  }
}
