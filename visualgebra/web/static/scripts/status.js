// Following the server: its progress while it embeds, its failures, and answers given in other tabs.

import { call, emit } from "./api.js";
import { $, fill, make, notice, number, spinner } from "./dom.js";

export const status = { phase: "starting", images: 0, concepts: [], examples: [], named: [], relations: [], small_words: [] };

let timer;
let shown;

function waitingNotice() {
  const retry = (onclick) => make("button.primary", { onclick }, "Try again");
  if (status.phase === "lost") return notice(status.refused ? "Open the newest address" : "No connection", status.message, retry(poll));
  if (status.phase === "failed") {
    return notice("The folder could not be opened", status.message, retry(() => call("retry").then(poll)));
  }
  return notice("Getting ready", "You can search as soon as the first pictures are done.", spinner());
}

function show() {
  const stopped = status.phase === "failed" || status.phase === "lost";
  const strip = $("#progress");
  strip.hidden = status.phase === "ready" || stopped;
  const counts = status.total ? `: ${number(status.done)} of ${number(status.total)}` : "";
  const done = status.folder ? "the folder as it was" : `the ${number(status.images)} that are done`;
  const partial = status.images ? `. Results are from ${done}.` : "";
  strip.firstChild.textContent = `${status.message ?? "Starting"}${counts}${partial}`;
  if (status.total) strip.lastChild.value = status.done / status.total;
  else strip.lastChild.removeAttribute("value");
  status.usable = status.images > 0 && !stopped;
  $("#waiting").hidden = status.usable;
  const kind = stopped ? status.message : "working";
  if (kind !== shown) fill($("#waiting"), waitingNotice());
  shown = kind;
}

export async function poll() {
  clearTimeout(timer);
  const before = { ...status };
  try {
    Object.assign(status, await call("status", { version: status.version ?? "" }));
  } catch (error) {
    Object.assign(status, { phase: "lost", message: error.message, refused: error.status === 401 });
  }
  show();
  if (status.usable !== before.usable) emit("usable");
  else if (status.usable && status.version !== before.version) emit("changed");
  if (status.usable && before.usable && status.folder !== before.folder) emit("folder");
  clearTimeout(timer);
  timer = setTimeout(poll, ["starting", "working"].includes(status.phase) ? 500 : 3000);
}

/** Only this run of the server may fill the browser's cache, as a key does not always hold its file's checksum. */
export const pictureAddress = (key, size) => `/picture/${size}/${key}?run=${status.run}`;

/** A picture, or its name where there is no file to show. */
export function picture({ key, name }, size) {
  const stand = () => make("span.no-picture", {}, name);
  const onerror = (event) => event.target.replaceWith(stand());
  const attributes = { src: pictureAddress(key, size), alt: name, decoding: "async", draggable: false, onerror };
  return status.pictures ? make("img", attributes) : stand();
}

/** Resolves to the picture within an element once it can be shown, or to nothing if there is none to show. */
export async function decoded(element) {
  const image = element.querySelector("img");
  if (!image) return undefined;
  await new Promise((resolve) => ["load", "error"].forEach((event) => image.addEventListener(event, resolve)));
  return image.decode().then(() => image, () => undefined);
}
