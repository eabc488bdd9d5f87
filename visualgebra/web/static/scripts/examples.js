// An example image of a query, shown as its thumbnail in place of `like=` and its name.

import { make } from "./dom.js";
import { picture, status } from "./status.js";

/** The picture, cut to its box if it has one. */
function thumbnail({ box, ...item }) {
  const [left, top, right, bottom] = box ?? [0, 0, 1, 1];
  const [width, height, image] = [right - left, bottom - top, picture(item, "small")];
  const sides = { width: 1 / width, height: 1 / height, left: -left / width, top: -top / height };
  for (const [side, share] of Object.entries(sides)) image.style[side] = `${100 * share}%`;
  const frame = make("span.thumbnail", { title: item.name }, image);
  image.addEventListener("load", () => (frame.style.aspectRatio = (width * image.naturalWidth) / (height * image.naturalHeight)));
  return frame;
}

/** A text in pieces, with a thumbnail for each of the `examples` in it. `plain` makes the pieces between them. */
export function withExamples(text, examples = [], plain = (rest) => rest) {
  const spellings = (status.pictures ? examples : []).flatMap((example) => example.texts.map((each) => [each, example]));
  const [spelling, example] = spellings.sort(([a], [b]) => b.length - a.length).find(([each]) => text.includes(each)) ?? [];
  if (!example) return plain(text);
  const [before, ...after] = text.split(spelling).map((rest) => withExamples(rest, examples, plain));
  return [before, after.map((rest) => ["like ", thumbnail(example), rest])];
}
