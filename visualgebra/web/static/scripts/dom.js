// Building elements. Text only ever becomes text nodes, so no name, label or query is read as markup.

import { unlessHeld } from "./clicks.js";

export const $ = (selector) => document.querySelector(selector);

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** An element from "tag.class.class", with attributes, `on…` listeners and a `style` object. */
export function make(spec, attributes = {}, ...children) {
  const [tag, ...classes] = spec.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (value != null) element.setAttribute(name, value);
  }
  element.append(...present(children));
  return element;
}

/** Replace an element's content. The focus goes back to the control with the same `data-name` or `data-key`. */
export function fill(element, ...children) {
  const identity = (control) => control.dataset.name ?? control.dataset.key;
  unlessHeld(element, () => {
    const focused = element.contains(document.activeElement) && identity(document.activeElement);
    element.replaceChildren(...present(children));
    if (focused) [...element.querySelectorAll("button")].find((control) => identity(control) === focused)?.focus({ preventScroll: true });
  });
}

/** A button that a key also presses. */
export const keyed = (spec, key, label, onclick) =>
  make(spec, { "data-key": key, onclick }, label, make("kbd", { "aria-hidden": true }, key.toUpperCase()));

/** What an empty, loading or failed view shows. */
export const notice = (title, text, ...more) =>
  make("div.notice", {}, make("h2", {}, title), text && make("p", {}, text), more);

/** Where a form's error is shown. It clears as soon as one of the `fields` is edited. */
export function problemLine(...fields) {
  const line = make("p.error", { role: "alert" });
  for (const field of fields) field?.addEventListener("input", () => (line.textContent = ""));
  return line;
}

export const spinner = () => make("div.spinner", { "aria-hidden": true });

/** A note from the server, with a capital and a full stop. */
export const sentence = (text) => text[0].toUpperCase() + text.slice(1).replace(/\.?$/, ".");

export const number = (value) => Math.round(value).toLocaleString("en");

export const counted = (value, one, many = `${one}s`) => `${number(value)} ${value === 1 ? one : many}`;

/** Only what is certain shows as 0% or 100%. */
export function percent(share) {
  const rounded = Math.round(100 * share);
  return share > 0 && rounded === 0 ? "<1%" : share < 1 && rounded === 100 ? ">99%" : `${rounded}%`;
}

/** A time of today, or else a date. */
export function dated(text) {
  const time = new Date(text);
  const isToday = time.toDateString() === new Date().toDateString();
  return isToday ? time.toLocaleTimeString([], { timeStyle: "short" }) : time.toLocaleDateString([], { dateStyle: "medium" });
}

let toastTimer;

export function toast(text, { failed = false, long = failed } = {}) {
  const element = $("#toast");
  fill(element, text);
  element.classList.toggle("failed", failed);
  element.togglePopover(false);
  element.togglePopover(true); // above whichever dialog is open
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => element.togglePopover(false), long ? 15000 : 2200);
}

/** A button that undoes a change, once. */
export function undoButton(undo) {
  const onclick = ({ target }) => {
    target.disabled = true;
    $("#toast").togglePopover(false);
    undo().catch((error) => toast(error.message, { failed: true }));
  };
  return make("button.undo", { onclick }, "Undo that");
}

/** Say what a change did, with a button that undoes it. */
export const offerUndo = (text, undo) => toast([make("span", {}, text), undoButton(undo)], { long: true });

/** Open the one small dialog with this content, and return the element that holds it. */
export function sheet(title, ...children) {
  const body = make("div.body", {}, children);
  const close = make("button.plain.round", { "aria-label": "Close", onclick: () => $("#sheet").close() }, "✕");
  fill($("#sheet"), make("h2", { id: "sheet-title" }, title), body, close);
  $("#sheet").showModal();
  (body.querySelector("input") ?? close).focus();
  return body;
}
