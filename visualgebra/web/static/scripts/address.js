// The address is the page's state: the view, the query, the threshold, the open picture and the concept being taught.

import { emit } from "./api.js";

const DEFAULTS = { view: "search", q: "", p: "0.5", image: "", concept: "" };

export const address = {};

function read() {
  const given = new URLSearchParams(location.search);
  for (const [name, otherwise] of Object.entries(DEFAULTS)) address[name] = given.get(name) ?? otherwise;
  if (!["teach", "audit"].includes(address.view)) address.view = DEFAULTS.view;
  if (!(address.p >= 0 && address.p <= 1)) address.p = DEFAULTS.p;
}

export function link(changes) {
  const given = new URLSearchParams(location.search);
  for (const [name, value] of Object.entries(changes)) {
    if (String(value) === DEFAULTS[name]) given.delete(name);
    else given.set(name, value);
  }
  return `/?${given}`;
}

function announce() {
  const before = { ...address };
  read();
  emit("address", new Set(Object.keys(address).filter((name) => address[name] !== before[name])));
}

export function go(changes, { replace = false } = {}) {
  const same = Object.entries(changes).every(([name, value]) => address[name] === String(value));
  history[replace || same ? "replaceState" : "pushState"](null, "", link(changes));
  announce();
}

/** The threshold, on the steps of a thousandth that the server counts. */
export const threshold = () => Math.round(1000 * address.p) / 1000;

addEventListener("popstate", announce);
read();
