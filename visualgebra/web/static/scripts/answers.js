// Giving answers and taking them back. Each waits its turn, and counts only once the server has it on disk.

import { address } from "./address.js";
import { call, emit, inOrder } from "./api.js";
import { make, toast } from "./dom.js";
import { recall, remember } from "./memory.js";

const KEPT = 200; // answers that can be undone

const queued = inOrder();
const given = () => recall("answers", []); // by this tab, the newest last

const inTurn = (work) => queued(work).catch((error) => void toast(`Not saved. ${error.message}`, { failed: true }));

const said = (value) => (value === null ? "cleared" : value ? "yes" : "no");

// An answer for one object is none for its whole picture.
const announce = (key, { name, box }, value) => emit("answered", { key, concept: box ? "" : name, value });

const named = ({ label, box }) => (box ? `${label} in this box` : label);

/** Resolves to the answer, or to nothing if it was not saved. `value` is true, false or null. A `concept` may have a `box`. */
export function answer({ key, name }, concept, value, asked) {
  const query = address.q;
  return inTurn(async () => {
    const saved = await call("answer", { key, concept: concept.name, box: concept.box, value, asked });
    if (saved.changed) remember("answers", [...given(), { item: { key, name }, concept, asked, query, ...saved }].slice(-KEPT));
    announce(key, concept, value);
    const text = `${saved.changed ? "Saved" : "Already saved"}: ${named(concept)}, ${said(value)}`;
    const replaced = saved.replaced.map((each) => `${each.label}, ${said(each.value)}`).join("; ");
    if (replaced) toast(`${text}. This replaces your earlier answer: ${replaced}`, { long: true });
    else if (!["teach", "check"].includes(asked)) toast(text);
    return saved;
  });
}

/** `isOnScreen` says which of this tab's answers a view shows. Undo never reaches the others. */
export const canUndo = (isOnScreen) => given().some(isOnScreen);

/** Resolves to what was undone. The server refuses where the same question has been answered again since. */
export const undo = (isOnScreen) =>
  inTurn(async () => {
    const answers = given();
    const at = answers.findLastIndex(isOnScreen);
    if (at < 0) return toast("Nothing to undo here");
    const [last] = answers.splice(at, 1);
    const { item, concept, asked, row, before } = last;
    const request = { key: item.key, concept: concept.name, box: concept.box, value: before.value, asked, replaces: row };
    const saved = await call("answer", request).catch((error) => {
      if ([404, 409].includes(error.status)) remember("answers", answers); // it never can be undone
      throw error;
    });
    for (const earlier of answers) if (earlier.row === before.row) earlier.row = saved.row;
    remember("answers", answers);
    announce(item.key, concept, before.value);
    toast(saved.changed ? `Undone: ${concept.label} in ${item.name}` : "That answer no longer stood, so nothing changed");
    return saved.changed && last;
  });

/** A yes and a no. `current` is the one that is on, and `choose` gets the one that was pressed. */
export function votes(label, current, choose, attributes = {}) {
  const button = (value, sign) => {
    const name = `${label}: ${said(value)}`;
    const own = { "aria-label": name, "data-name": name, title: name, "aria-pressed": current === value };
    return make(`button.vote.${said(value)}`, { ...own, onclick: () => choose(value), ...attributes }, sign);
  };
  return [button(true, "✓"), button(false, "✕")];
}

/** The votes for one picture and concept. Pressing the one that is on takes the answer back. */
export function yesAndNo(item, concept, asked, attributes) {
  const current = item.answers[concept.name];
  return votes(concept.label, current, (value) => answer(item, concept, value === current ? null : value, asked), attributes);
}

/** Change an item that is on the screen to show an answer that has been saved. */
export function showAnswer(item, { concept, value }) {
  if (value === null) delete item.answers[concept];
  else item.answers[concept] = value;
}
