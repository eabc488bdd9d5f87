"""Random things, counts and relations, each with its text and with its truth among a list of certain objects."""

import operator
from collections import namedtuple

Box = namedtuple("Box", "name left top right bottom truncated score")  # its sides in tenths of the picture
NAMES = ["dog", "cat", "bird"]
COMPARE = {"<": operator.lt, "<=": operator.le, "=": operator.eq, ">=": operator.ge, ">": operator.gt}


def area(box):
    return (box.right - box.left) * (box.bottom - box.top)


def common(a, b):
    return min(a.right, b.right) - max(a.left, b.left), min(a.bottom, b.bottom) - max(a.top, b.top)


MEASURES = {"area": area, "x": lambda box: 5 * (box.left + box.right), "y": lambda box: 5 * (box.top + box.bottom)}
SIDES = {
    "left of": lambda a, b: a.left + a.right < b.left + b.right,
    "right of": lambda a, b: a.left + a.right > b.left + b.right,
    "above": lambda a, b: a.top + a.bottom < b.top + b.bottom,
    "below": lambda a, b: a.top + a.bottom > b.top + b.bottom,
}
RELATIONS = SIDES | {
    "overlaps": lambda a, b: min(common(a, b)) > 0,
    "inside": lambda a, b: min(common(a, b)) > 0 and 10 * operator.mul(*common(a, b)) >= 9 * area(a),
    "near": lambda a, b: min(common(a, b)) > -1,
}


def random_box(rng, score=1.0):
    left, top = rng.randrange(8), rng.randrange(8)
    right, bottom = rng.randrange(left + 1, 11), rng.randrange(top + 1, 11)
    return Box(rng.choice(NAMES), left, top, right, bottom, rng.random() < 0.4, score)


def boolean(rng, leaf, depth):
    if depth <= 0 or rng.random() < 0.25:
        return leaf()
    (first, a), (second, b) = boolean(rng, leaf, depth - 1), boolean(rng, leaf, depth - 1)
    word = rng.choice(["AND", "AND", "OR", "XOR", "AND NOT"])
    join = {"AND": operator.and_, "OR": operator.or_, "XOR": operator.xor, "AND NOT": operator.gt}[word]
    return f"({first}) {word} ({second})", lambda *given: join(a(*given), b(*given))


def condition(rng, depth):
    kind = rng.random()
    if kind < 0.25:
        return rng.choice(
            [("truncated", lambda box, _: box.truncated), ("NOT truncated", lambda b, _: not b.truncated)]
        )
    if kind < 0.7 or not depth:
        field, sign, value = rng.choice(list(MEASURES)), rng.choice(list(COMPARE)), rng.choice([10, 20, 50])
        return f"{field} {sign} {value / 100}", lambda box, _: COMPARE[sign](MEASURES[field](box), value)
    relation, (text, fits) = rng.choice(list(RELATIONS)), thing(rng, depth - 1, or_any=True)
    return f"{relation} {text}", lambda box, world: any(
        other is not box and RELATIONS[relation](box, other) and fits(other, world) for other in world
    )


def thing(rng, depth, or_any=False):
    name, kind = rng.choice([*NAMES, "dog", "object"]), rng.random()
    if kind < 0.4 and (or_any or name != "object"):
        return name, lambda box, _: name in (box.name, "object")
    if kind < 0.5 and name != "object":
        return f"truncated {name}", lambda box, _: box.name == name and box.truncated
    text, holds = boolean(rng, lambda: condition(rng, depth), rng.choice([0, 0, 1]))
    return f"{name}[{text}]", lambda box, world: name in (box.name, "object") and holds(box, world)


def atom(rng, depth=2):
    kind = rng.random()
    if kind < 0.35:
        text, fits = thing(rng, depth)
        return text, lambda world: any(fits(box, world) for box in world)
    if kind < 0.8:
        texts, tests = zip(*(thing(rng, depth, or_any=True) for _ in range(rng.choice([1, 1, 2]))), strict=True)
        sign, number = rng.choice(list(COMPARE)), rng.randrange(4)
        return f"count({' OR '.join(texts)}) {sign} {number}", lambda world: COMPARE[sign](
            sum(any(fits(box, world) for fits in tests) for box in world), number
        )
    (first, a), side, (second, b) = thing(rng, depth - 1), rng.choice(list(SIDES)), thing(rng, depth - 1)
    return f"{first} {side} {second}", lambda world: any(
        SIDES[side](one, other) for one in world if a(one, world) for other in world if b(other, world)
    )


def query(rng, depth=2):
    return boolean(rng, lambda: atom(rng), depth)


def coco(worlds, scored=False):
    """Return a COCO file's content, with an image for each list of boxes."""
    annotations = [
        {
            "image_id": image,
            "category_id": NAMES.index(box.name),
            "bbox": [10 * side for side in (box.left, box.top, box.right - box.left, box.bottom - box.top)],
            "truncated": int(box.truncated),
        }
        | ({"score": box.score} if scored else {})
        for image, world in enumerate(worlds)
        for box in world
    ]
    return {
        "images": [{"id": at, "file_name": f"{at:03}.jpg", "width": 100, "height": 100} for at in range(len(worlds))],
        "categories": [{"id": at, "name": name} for at, name in enumerate(NAMES)],
        "annotations": [{"id": at, **each} for at, each in enumerate(annotations)],
    }
