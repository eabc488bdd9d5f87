"""Generated everyday texts mean the same to every function, and that is what an oracle with no parser says."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
import worlds
from hypothesis import given, settings
from hypothesis import strategies as st

from visualgebra import Index, Labels, equivalent, to_cnf

KINDS, MATERIALS, FLAGS = worlds.OBJECTS[:3], worlds.MATERIALS[:2], worlds.FLAGS[:2]
ROWS = pd.DataFrame(
    product(worlds.OBJECTS, worlds.MATERIALS, [0, 1], [0, 1], [50.5, 150.5, 250.5]),
    columns=["kind", "material", *FLAGS, "price"],
).assign(image=lambda frame: [f"{row}.jpg" for row in frame.index])
ZIPPER = ROWS["zipper"] == 1
LABELS = Labels.from_frame(ROWS, facts=["price"], **worlds.ROLES)


class Part:
    """An everyday `text`, the `formal` query that it stands for, and the rows of which it is `true`."""

    def __init__(self, text, formal, true):
        self.text, self.formal, self.true = text, f"({formal})", np.asarray(true, bool)

    def __repr__(self):
        return repr(self.text)


def noun(kind, singular):
    return Part(f"a {kind[:-1]}" if singular else kind, kind, ROWS["kind"] == kind)


def shared_noun(materials, kind):
    formal = " OR ".join(f"{material} {kind}" for material in materials)
    return Part(f"{' or '.join(materials)} {kind}", formal, ROWS["material"].isin(materials) & (ROWS["kind"] == kind))


def listed(parts, word, oxford):
    texts = [part.text for part in parts]
    text = f"{', '.join(texts[:-1])}{',' if oxford and texts[2:] else ''} {word} {texts[-1]}" if texts[1:] else texts[0]
    combine = np.any if word == "or" else np.all
    return Part(text, f" {word.upper()} ".join(part.formal for part in parts), combine([p.true for p in parts], 0))


def negated(opening, part):
    return Part(opening + part.text, f"NOT {part.formal}", ~part.true)


def opened(opening, part):
    return Part(opening + part.text, part.formal, part.true)


def sentence(opening, subject, clauses, closing):
    parts = [subject, *clauses]
    text = opening + " ".join(part.text for part in parts) + closing
    return Part(text, " AND ".join(part.formal for part in parts), np.all([part.true for part in parts], 0))


def lists(of, word):
    return st.builds(listed, st.lists(of, min_size=1, max_size=3), st.just(word), st.booleans())


NOUNS = st.builds(noun, st.sampled_from(KINDS), st.booleans())
FEATURES = st.sampled_from([Part(text, flag, ROWS[flag]) for flag in FLAGS for text in (flag, f"a {flag}", f"{flag}s")])
SUBJECTS = st.one_of(
    lists(NOUNS, "or"),
    st.builds(shared_noun, st.permutations(MATERIALS), st.sampled_from(KINDS)),
    st.builds(negated, st.sampled_from(["no ", "anything but "]), NOUNS),
)
PRICES = st.sampled_from(
    [
        Part("price between 100 and 200", "price >= 100 AND price <= 200", ROWS["price"].between(100, 200)),
        Part("without zipper and price < 100", "NOT zipper AND price < 100", ~ZIPPER & (ROWS["price"] < 100)),
        Part("with a price not over 200", "NOT price > 200", ROWS["price"] <= 200),
    ]
)
WITHOUT = ["without ", "but no ", "with no ", "except ", "that don't have ", "but not "]
CLAUSES = st.one_of(
    st.builds(opened, st.sampled_from(["with ", "that have "]), lists(FEATURES, "and")),
    st.builds(negated, st.sampled_from(WITHOUT), FEATURES),
    st.builds(negated, st.just("-"), st.sampled_from([Part(flag, flag, ROWS[flag]) for flag in FLAGS])),
    st.builds(opened, st.just("with or without "), st.just(Part("zipper", "TRUE", np.ones(len(ROWS))))),
    PRICES,
)
LAST_CLAUSES = st.builds(negated, st.sampled_from(WITHOUT), lists(FEATURES, "or")) | st.builds(
    opened, st.just("with "), lists(FEATURES, "or")
)
SENTENCES = st.builds(
    sentence,
    st.sampled_from(["", "show me ", "photos of ", "find all my pictures with "]),
    SUBJECTS,
    st.builds(lambda first, last: [*first, *last], st.lists(CLAUSES, max_size=2), st.lists(LAST_CLAUSES, max_size=1)),
    st.sampled_from(["", "!", " please"]),
)


@pytest.fixture(scope="module")
def index():
    return Index.from_embeddings(np.random.default_rng(0).normal(size=(len(ROWS), worlds.WIDTH)), ROWS["image"])


@pytest.mark.filterwarnings("ignore:the query can never hold")
@settings(max_examples=100)
@given(SENTENCES)
def test_every_function_agrees_with_the_oracle(world, index, cli, part):
    expected = part.true.tolist()
    assert equivalent(part.text, part.formal) and equivalent(part.text, part.formal, given=LABELS)
    for text in (part.text, str(to_cnf(part.text)), cli("normalize", "--", part.text).out):
        assert LABELS.truth(text).tolist() == expected
    found = world.algebra.compile(part.text, known=LABELS).search(index, min_probability=0.5)
    assert sorted(found.ids) == sorted(ROWS["image"][part.true])
