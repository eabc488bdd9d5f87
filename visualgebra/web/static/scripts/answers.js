// Giving answers and taking them back. Each waits its turn, and counts only once the server has it on disk.

import { call, emit } from "./api.js";
import { $, make, toast } from "./dom.js";

const given = []; // this tab's answers, the newest last
let turn = Promise.resolve();

function inTurn(work) {
  turn = turn.then(work).catch((error) => void toast(`Not saved. ${error.message}`, { failed: true }));
  return turn.finally(() => ($("#undo").disabled = !given.length));
}

const said = (value) => (value === null ? "cleared" : value ? "yes" : "no");

/** Resolves to the answer, or to nothing if it was not saved. `value` is true, false, or null for unknown. */
export const answer = (item, concept, value, asked) =>
  inTurn(async () => {
    const saved = await call("answer", { key: item.key, concept: concept.name, value, asked });
    given.push({ item, concept, asked, ...saved });
    emit("answered", { key: item.key, concept: concept.name, value });
    if (asked !== "teach") toast(`Saved: ${concept.label}, ${said(value)}`);
    return saved;
  });

/** Resolves to what was undone. The server refuses where another tab has answered the same question since. */
export const undo = () =>
  inTurn(async () => {
    const last = given.at(-1);
    if (!last) return toast("Nothing to undo");
    const { item, concept, asked, row, before } = last;
    const request = { key: item.key, concept: concept.name, value: before.value, asked, replaces: row };
    const saved = await call("answer", request).catch((error) => {
      if (error.status === 409) given.pop();
      throw error;
    });
    given.pop();
    for (const earlier of given) if (earlier.row === before.row) earlier.row = saved.row;
    emit("answered", { key: item.key, concept: concept.name, value: before.value });
    toast(`Undone: ${concept.label} in ${item.name}`);
    return last;
  });

/** A yes and a no for one picture and concept. Pressing the one that is on takes the answer back. */
export function yesAndNo(item, concept, asked, attributes = {}) {
  const button = (value, sign) => {
    const pressed = item.answers[concept.name] === value;
    const name = `${concept.label}: ${said(value)}`;
    const onclick = () => answer(item, concept, pressed ? null : value, asked);
    const own = { "aria-label": name, "data-name": name, title: name, "aria-pressed": pressed, onclick };
    return make(`button.vote.${said(value)}`, { ...own, ...attributes }, sign);
  };
  return [button(true, "✓"), button(false, "✕")];
}

$("#undo").addEventListener("click", undo);
