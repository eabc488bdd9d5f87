// What could stand at the caret: concepts, saved queries and facts where a name is due, else operators.

const JOINERS = ["AND", "OR", "AND NOT", "XOR"];
const OPENERS = ["NOT", "AT LEAST 2 OF (", "AT MOST 1 OF (", "EXACTLY 1 OF ("];
const JOINING_WORDS = ["with", "without"];
const MOST = 8;

const ofKind = (kind, texts) => texts.map((text) => ({ text, kind }));

const bare = (text) => text.toLowerCase().replaceAll('"', "");

/** Each option has its `text`, its `kind`, and the `start` of what it would replace. The first is what Tab takes. */
export function completions(before, { concepts: names, relations, small_words: smallWords }) {
  const quotes = before.split('"').length - 1;
  const start = quotes % 2 ? before.lastIndexOf('"') : before.search(/[^\s(),&|~^!]*$/);
  const typed = bare(before.slice(start));
  const earlier = before.slice(0, start);
  const nameIsDue = /(^|[(,&|~^!]|\b(and|or|xor|not))\s*$/i.test(earlier);
  const from = (place) => (option) => ({ ...option, start: place });
  const joiners = [...ofKind("operator", JOINERS), ...ofKind("relation", relations)];
  if (!before.slice(start)) return earlier.trim() && !nameIsDue ? joiners.slice(0, MOST).map(from(start)) : [];
  const things = names.filter(({ kind }) => kind !== "fact"); // a fact is no part of a phrase
  const options = nameIsDue || smallWords.includes(earlier.trim().split(" ").at(-1).toLowerCase())
    ? [...names, ...ofKind("operator", OPENERS)]
    : [...joiners, ...ofKind("word", JOINING_WORDS), ...things];
  const starting = options.filter(({ text }) => bare(text).startsWith(typed));
  const inner = (nameIsDue ? names : things).filter(({ text }) => typed.length > 1 && bare(text).split(/[\s_=-]/).some((word) => word.startsWith(typed)));
  // A word that is whole already comes first, so that Tab leaves `dog on` and `car` as they are.
  const isSmall = !nameIsDue && typed.length > 1 && smallWords.includes(typed);
  const whole = starting.find(({ text }) => bare(text) === typed) ?? (isSmall && { text: before.slice(start), kind: "word" });
  // "dining ta" completes to "dining table", in place of both words.
  const runStart = earlier.search(/[^\s(),&|~^!"]+\s$/);
  const run = bare(before.slice(runStart));
  const longer = nameIsDue || runStart < 0 ? [] : names.filter(({ text }) => bare(text).startsWith(run));
  const found = [...new Set([whole, ...longer, ...starting, ...inner].filter(Boolean))];
  return found.slice(0, MOST).map((option) => from(longer.includes(option) ? runStart : start)(option));
}
