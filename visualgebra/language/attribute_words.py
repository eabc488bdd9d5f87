"""The English words that tell an attribute from a part of a noun, where no label does.

In `red car` the first word says what the car is like. In `teddy bear` it does not, nor in `red panda`.
"""

from visualgebra.language.names import normalize_name


def _listed(text: str) -> frozenset[str]:
    return frozenset(name.strip() for name in text.split(","))


COLOURS = _listed(
    """beige, black, blond, blonde, blue, bronze, brown, burgundy, colorful, colourful, crimson, cyan, gold, golden,
    gray, green, grey, ivory, khaki, lilac, magenta, maroon, multicolored, multicoloured, navy, orange, pink, purple,
    red, scarlet, silver, tan, teal, turquoise, violet, white, yellow"""
)
SHADES = _listed("bright, dark, deep, light, navy, pale")  # before a colour, the two are one attribute
MATERIALS = _listed(
    """aluminium, aluminum, bamboo, brass, brick, canvas, cardboard, ceramic, concrete, copper, cotton, denim, fabric,
    fur, glass, knitted, lace, leather, linen, marble, metal, metallic, nylon, paper, plastic, porcelain, rubber,
    satin, silk, steel, stone, straw, suede, velvet, wicker, wood, wooden, wool, woolen, woollen"""
)
PATTERNS = _listed(
    """checked, checkered, chequered, dotted, floral, fluffy, furry, glossy, matt, matte, patterned, plaid, plain,
    shiny, smooth, speckled, spotted, striped, tartan, transparent"""
)
SIZES = _listed(
    """big, giant, huge, large, little, long, narrow, oval, rectangular, round, short, small, square, tall, thick,
    thin, tiny, triangular, wide"""
)
STATES = _listed(
    """ancient, bent, bright, broken, burnt, clean, closed, cooked, cracked, crumpled, damaged, dark, dented, dirty,
    dry, empty, folded, fresh, frozen, full, holed, modern, muddy, new, old, open, painted, pale, peeled, raw, ripe,
    rotten, rusty, scratched, sliced, snowy, stained, torn, unripe, wet, worn, wrinkled, young"""
)
_ATTRIBUTES = COLOURS | MATERIALS | PATTERNS | SIZES | STATES

# Nouns of two words that the lists above, or a label named like one of the words, would cut in two.
_COMPOUNDS = _listed(
    """black bear, black hole, blue cheese, blue jay, blue whale, brown bear, cable car, corn dog, dry ice, full moon,
    giant panda, gold fish, golden retriever, green bean, green tea, guinea pig, hot dog, ice cream, new york,
    orange juice, orange peel, orange slice, orange tree, paper clip, paper towel, polar bear, prairie dog,
    red cabbage, red panda, red wine, rocking horse, rubber band, rubber duck, sea horse, sea lion, teddy bear,
    white wine"""
)
# A run of words with one of these in it describes a scene, as `dog on the beach` does.
PREPOSITIONS = _listed(
    """above, across, against, along, among, around, at, behind, below, beneath, beside, between, by, for, from, in,
    inside, into, near, next, of, on, onto, outside, over, through, to, under, underneath"""
)
ARTICLES = _listed("a, all, an, any, some, the")
PICTURES = _listed("image, images, photo, photograph, photographs, photos, picture, pictures")


def is_attribute_word(word: str) -> bool:
    """Whether `word` names a colour, a material, a pattern, a size or a state.

    >>> [is_attribute_word(word) for word in ("Red", "dark blue", "wooden", "teddy")]
    [True, True, True, False]
    """
    name = normalize_name(word)
    shade, _, colour = name.partition(" ")
    return name in _ATTRIBUTES or (shade in SHADES and colour in COLOURS)


def is_compound(words: str) -> bool:
    """Whether two words are one noun, in the singular or the plural."""
    name = normalize_name(words)
    return name in _COMPOUNDS or name.removesuffix("s") in _COMPOUNDS
