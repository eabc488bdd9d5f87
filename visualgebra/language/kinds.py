"""The kinds that a broad English word stands for.

A text tower knows a dog far better as `dog` than as `animal`, so a broad word is looked for as each of its kinds too.
The logic also takes a dog for an animal. A question mark leaves out of that a word that does not always hold.
"""

from functools import cache

from visualgebra.language.names import normalize_name

_KINDS = {
    "animal, animals, creature": "dog, cat, bird, horse, cow, sheep, pig, elephant, bear, zebra, giraffe, deer, lion, "
    "monkey, rabbit, squirrel, fish?, turtle, lizard, snake, frog, insect",
    "wildlife?": "bird, elephant, bear, zebra, giraffe, deer, lion, monkey, fox, squirrel, whale, lizard",
    "mammal, mammals": "dog, cat, horse, cow, sheep, pig, elephant, bear, zebra, giraffe, deer, lion, monkey, rabbit",
    "pet?, pets?": "dog, cat, rabbit, hamster, parrot",
    "livestock?, farm animal?, farm animals?": "cow, sheep, pig, goat, horse, chicken",
    "insect, insects, bug?, bugs?": "butterfly, bee, beetle?, ant, fly?, dragonfly",
    "reptile, reptiles": "lizard, snake, turtle, crocodile",
    "person, people, human, humans, someone, somebody, anyone, anybody": "person, people, man, woman, child",
    "child, children, kid, kids": "child, boy, girl?, baby",
    "vehicle, vehicles": "car, truck, bus, van, motorcycle, bicycle, train, airplane, boat, tractor",
    "aircraft": "airplane, helicopter",
    "food, foods, meal?, meals?": "pizza, sandwich, burger, hot dog, pasta, salad, soup, meat, rice, bread, cake, "
    "donut, fruit, vegetables",
    "fruit, fruits": "apple, banana, orange?, grapes, strawberry, lemon?, pineapple, melon",
    "vegetable, vegetables": "broccoli, carrot, tomato, lettuce, potato, onion, cucumber",
    "dessert, desserts, sweets?": "cake, donut, ice cream, cookie, pie?, chocolate?",
    "drink, drinks, beverage, beverages": "coffee?, tea?, beer, wine?, juice, cocktail, glass of water",
    "furniture": "chair, couch, table, bed, desk, cabinet, shelf, bench",
    "appliance, appliances": "refrigerator, oven, microwave, toaster, washing machine, dishwasher",
    "electronics, device, devices, gadget?, gadgets?": "laptop, cell phone, tv, computer, keyboard?, camera, tablet?",
    "cutlery, utensil, utensils": "fork, knife, spoon",
    "tableware, dish?, dishes?": "plate?, bowl, cup, wine glass",
    "clothing, clothes": "shirt, jacket, dress, trousers, sweater, coat, skirt, suit",
    "footwear": "shoes, boots, sandals, sneakers, slippers",
    "bag, bags, luggage?": "backpack, handbag, suitcase",
    "jewellery, jewelry": "ring?, necklace, earrings, bracelet",
    "plant, plants": "tree, flower, bush, potted plant, cactus",
    "building, buildings": "house, skyscraper, church, tower?, castle, barn",
    "water": "sea, lake, river, pond, swimming pool?",
    "tool, tools": "hammer, screwdriver, wrench, saw, drill?, scissors",
    "toy, toys": "teddy bear, doll, toy car, building blocks",
    "instrument, instruments, musical instrument": "guitar, piano, violin, drums?, trumpet",
    "sport, sports": "soccer, tennis, baseball?, basketball?, skiing, surfing, skateboarding, swimming?",
}
_MARKED = {word: kinds.split(", ") for words, kinds in _KINDS.items() for word in words.split(", ")}
_BY_WORD = {word.rstrip("?"): [kind.rstrip("?") for kind in kinds] for word, kinds in _MARKED.items()}
_NARROWER = {"animal": ["mammal", "reptile"], "creature": ["animal"], "vehicle": ["aircraft"], "food": ["dessert"]}
BROAD_WORDS = tuple(_BY_WORD)


def with_kinds(word: str) -> list[str]:
    """Return a word, and then its kinds if it is a broad one.

    >>> with_kinds("Aircraft"), with_kinds("dog")
    (['aircraft', 'airplane', 'helicopter'], ['dog'])
    """
    name = normalize_name(word) or word
    return list(dict.fromkeys([name, *_BY_WORD.get(name, ())]))


def sure_kinds(word: str) -> tuple[str, ...]:
    """Return what is always of the kind that a normalised word names, at any remove. A plural has its singular too.

    >>> sure_kinds("aircraft"), "orange" in sure_kinds("fruit"), "apple" in sure_kinds("food")
    (('airplane', 'helicopter'), False, True)
    """
    return _sure_kinds(word) if word in _MARKED else ()


@cache
def _sure_kinds(word: str) -> tuple[str, ...]:
    found = [word]
    for each in found:  # the list grows as it is read
        for kind in (kind for kind in (*_MARKED.get(each, ()), *_NARROWER.get(each, ())) if not kind.endswith("?")):
            forms = [kind] if kind.endswith(("ss", "us", "is")) else [kind, kind.removesuffix("s")]
            found += [form for form in dict.fromkeys(forms) if form not in found]
    return tuple(found[1:])
