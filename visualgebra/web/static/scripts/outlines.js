// The objects that matched, outlined on the tiles. They are fetched for the tiles in view, while they are switched on.

import { address } from "./address.js";
import { call, emit, on } from "./api.js";
import { $, fill, make } from "./dom.js";
import { recall, remember } from "./memory.js";
import { outline } from "./stage.js";
import { status } from "./status.js";

const AT_ONCE = 100;

const toggle = $("#show-objects");
const wanted = new Set();
let found = new Map(); // by a picture's key
let timer = null;

async function fetchWanted() {
  const [mine, keys] = [found, [...wanted].slice(-AT_ONCE)];
  wanted.clear();
  timer = null;
  for (const key of keys) mine.set(key, []);
  const reply = await call("objects", { query: address.q, keys }).catch(() => ({}));
  for (const [key, objects] of Object.entries(reply)) mine.set(key, objects);
  emit("outlines");
}

/** Fill a tile's `layer` with its picture's objects, now or once they are here. */
export function paintOutlines(layer, key) {
  const isOn = toggle.ariaPressed === "true" && address.q;
  if (isOn && !found.has(key)) wanted.add(key), (timer ??= setTimeout(fetchWanted, 60));
  const objects = isOn ? found.get(key) : null;
  const isNamed = objects?.some(({ hue }) => hue !== objects[0].hue); // one kind of thing needs no label
  if (layer.objects !== objects) fill(layer, (objects ?? []).map((object) => outline(object, isNamed && make("span", {}, object.label))));
  layer.objects = objects;
}

toggle.addEventListener("click", () => {
  remember("outlines", (toggle.ariaPressed = toggle.ariaPressed !== "true"));
  emit("outlines");
});
on("usable", () => Object.assign(toggle, { hidden: !status.objects, ariaPressed: recall("outlines", false) }));
on("ranked", () => (found = new Map()));
