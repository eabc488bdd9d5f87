// What could stand at the caret: concepts, saved queries and facts where a name is due, else operators.

const JOINERS = ["AND", "OR", "AND NOT", "XOR"];
const OPENERS = ["NOT", "AT LEAST 2 OF (", "AT MOST 1 OF (", "EXACTLY 1 OF ("];
const MOST = 8;

const operators = (texts) => texts.map((text) => ({ text, kind: "operator" }));

const bare = (text) => text.toLowerCase().replaceAll('"', "");

/** Each option has its `text`, its `kind`, and the `start` of what it would replace. */
export function completions(before, names) {
  const quotes = before.split('"').length - 1;
  const start = quotes % 2 ? before.lastIndexOf('"') : before.search(/[^\s(),&|~^!]*$/);
  const typed = bare(before.slice(start));
  const earlier = before.slice(0, start);
  const nameIsDue = /(^|[(,&|~^!]|\b(and|or|xor|not))\s*$/i.test(earlier);
  if (!typed && !before.slice(start)) {
    return earlier.trim() && !nameIsDue ? operators(JOINERS).map((option) => ({ ...option, start })) : [];
  }
  const options = nameIsDue ? [...names, ...operators(OPENERS)] : [...operators(JOINERS), ...names];
  const first = options.filter(({ text }) => bare(text).startsWith(typed));
  const inner = options.filter(({ text, kind }) => kind !== "operator" && bare(text).includes(typed));
  // "dining ta" completes to "dining table", in place of both words.
  const runStart = earlier.search(/[^\s(),&|~^!"]+\s$/);
  const run = bare(before.slice(runStart));
  const longer = nameIsDue || runStart < 0 ? [] : names.filter(({ text }) => bare(text).startsWith(run));
  const found = [...new Set([...longer, ...first, ...(typed.length > 1 ? inner : [])])];
  return found.slice(0, MOST).map((option) => ({ ...option, start: longer.includes(option) ? runStart : start }));
}
