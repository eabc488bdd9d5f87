// The address is the page's state: the view, the query, its threshold, the open picture, the concept being taught,
// the audit that is looked at, and the concept whose answers are listed.

import { emit } from "./api.js";

const DEFAULTS = { view: "search", q: "", p: "", image: "", concept: "", audit: "", about: "" };
const VIEWS = [...document.querySelectorAll("nav a")].map((tab) => tab.dataset.view);

export const address = {};

let waiting = null; // the moves that were asked for while the browser was going back

function read() {
  const given = new URLSearchParams(location.search);
  for (const [name, otherwise] of Object.entries(DEFAULTS)) address[name] = given.get(name) ?? otherwise;
  if (!VIEWS.includes(address.view)) address.view = DEFAULTS.view;
  if (!(address.p >= 0 && address.p <= 1)) address.p = DEFAULTS.p;
}

/** The address after some changes. A threshold and an audit belong to their query, and do not outlast it. */
export function link(changes) {
  const given = new URLSearchParams(location.search);
  const left = "q" in changes && changes.q !== address.q ? { p: "", audit: "" } : {};
  for (const [name, value] of Object.entries({ ...left, ...changes })) {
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
  if (waiting) return void waiting.push(() => go(changes, { replace }));
  const same = Object.entries(changes).every(([name, value]) => address[name] === String(value));
  if (replace || same) history.replaceState(changes.image === "" ? null : history.state, "", link(changes));
  else history.pushState({ opened: Boolean(changes.image) }, "", link(changes));
  announce();
}

/** Opening a picture added a step to the history. Closing it takes that step back, so that Back then leaves the search. */
export function closePicture() {
  if (waiting) return;
  if (!history.state?.opened) return go({ image: "" }, { replace: true });
  waiting = [];
  history.back();
}

addEventListener("popstate", () => {
  const moves = waiting ?? [];
  waiting = null;
  announce();
  for (const move of moves) move();
});
read();
