"""The English words that tell an attribute from a part of a noun, where no label does.

In `red car` the first word says what the car is like. In `teddy bear` it does not, nor in `red panda`.
"""

from visualgebra.language.names import normalize_name


def listed(text: str) -> frozenset[str]:
    """Return the names in a text that has commas between them."""
    return frozenset(" ".join(name.split()) for name in text.split(","))


COLOURS = listed(
    """beige, black, blond, blonde, blue, bronze, brown, burgundy, colorful, colourful, crimson, cyan, gold, golden,
    gray, green, grey, ivory, khaki, lilac, magenta, maroon, multicolored, multicoloured, navy, orange, pink, purple,
    red, scarlet, silver, tan, teal, turquoise, violet, white, yellow"""
)
SHADES = listed("bright, dark, deep, light, navy, pale")  # before a colour, the two are one attribute
MATERIALS = listed(
    """aluminium, aluminum, bamboo, brass, brick, canvas, cardboard, ceramic, concrete, copper, cotton, denim, fabric,
    fur, glass, knitted, lace, leather, linen, marble, metal, metallic, nylon, paper, plastic, porcelain, rubber,
    satin, silk, steel, stone, straw, suede, velvet, wicker, wood, wooden, wool, woolen, woollen"""
)
PATTERNS = listed(
    """checked, checkered, chequered, dotted, floral, fluffy, furry, glossy, matt, matte, patterned, plaid, plain,
    shiny, smooth, speckled, spotted, striped, tartan, transparent"""
)
SIZES = listed(
    """big, giant, huge, large, little, long, narrow, oval, rectangular, round, short, small, square, tall, thick,
    thin, tiny, triangular, wide"""
)
STATES = listed(
    """ancient, bent, bright, broken, burnt, clean, closed, cooked, cracked, crumpled, damaged, dark, dented, dirty,
    dry, empty, folded, fresh, frozen, full, holed, modern, muddy, new, old, open, painted, pale, peeled, raw, ripe,
    rotten, rusty, scratched, sliced, snowy, stained, torn, unripe, wet, worn, wrinkled, young"""
)

FRAMING = listed("close-up, distant")  # the object fills much or little of the picture
CLOSE_UP_SHARE = 0.15  # a box that covers more of the picture than this is a close-up
DISTANT_SHARE = 0.02  # and one that covers less than this is distant
FRAMING_SPELLINGS = dict.fromkeys(listed("close up, close ups, closeup, closeups"), "close-up")
FRAMING_SPELLINGS |= dict.fromkeys(listed("distant, far away, faraway"), "distant")
BOX_FLAGS = listed("difficult, occluded, truncated")  # what label files say of a box

_ATTRIBUTES = COLOURS | MATERIALS | PATTERNS | SIZES | STATES | BOX_FLAGS | frozenset(FRAMING_SPELLINGS)

# Nouns of two words that the lists above, or a label named like one of the words, would cut in two.
_COMPOUNDS = listed(
    """black bear, black hole, blue cheese, blue jay, blue whale, brown bear, cable car, corn dog, dry ice, full moon,
    giant panda, gold fish, golden retriever, green bean, green tea, guinea pig, hot dog, ice cream, new york,
    orange juice, orange peel, orange slice, orange tree, paper clip, paper towel, polar bear, prairie dog,
    red cabbage, red panda, red wine, rocking horse, rubber band, rubber duck, sea horse, sea lion, teddy bear,
    white wine"""
)
_IMITATIONS = listed("cartoon, fake, lego, model, origami, plush, stuffed, toy")  # a toy horse is no horse
# Nouns that end as a verb does in `dog running`.
_NOT_VERBS = listed(
    """awning, bedding, boarding, boxing, building, bunting, ceiling, clothing, crossing, dining, dressing, duckling,
    dumpling, earring, evening, frosting, icing, landing, legging, lighting, lightning, living, morning, nothing,
    packaging, parking, pudding, railing, sapling, scaffolding, seasoning, seedling, shipping, shopping, sibling,
    siding, something, spring, starling, stocking, string, stuffing, swing, thing, topping, viking, wedding, anything,
    everything, stitching, lining, padding, sling"""
)
# A run of words with one of these in it describes a scene, as `dog on the beach` does.
PREPOSITIONS = listed(
    """above, across, against, along, among, around, at, behind, below, beneath, beside, between, by, for, from, in,
    inside, into, near, next, of, on, onto, outside, over, through, to, under, underneath"""
)
ARTICLES = listed("a, all, an, any, my, our, some, the")
PICTURES = listed("image, images, photo, photograph, photographs, photos, pic, pics, picture, pictures")


def is_attribute_word(word: str) -> bool:
    """Return whether `word` names a colour, a material, a pattern, a size, a state or a framing.

    >>> [is_attribute_word(word) for word in ("Red", "dark blue", "wooden", "teddy")]
    [True, True, True, False]
    """
    name = normalize_name(word)
    shade, _, colour = name.partition(" ")
    return name in _ATTRIBUTES or (shade in SHADES and colour in COLOURS)


def is_compound(words: str) -> bool:
    """Return whether two words are one noun, in the singular or the plural."""
    name = normalize_name(words)
    return name in _COMPOUNDS or name.removesuffix("s") in _COMPOUNDS or name.partition(" ")[0] in _IMITATIONS


def is_verb(word: str) -> bool:
    """Return whether a normalised `word` looks like a verb that says what a thing is doing, such as `riding`."""
    return word.endswith("ing") and len(word) > 4 and " " not in word and word not in _NOT_VERBS
