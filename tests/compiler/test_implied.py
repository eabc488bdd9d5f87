"""Whatever their leaves say, `exact` gives counts, relations and descriptions the probabilities that logic demands."""

import pytest
import torch

from visualgebra.labels.vocabulary import Vocabulary
from visualgebra.logic.diagram import Diagram
from visualgebra.scorers.modules.formula import Formula

WORDS = Vocabulary([], open_words=True, regions=True)


@pytest.fixture
def probability():
    """The probability of a query on 200 images, each with a random logit for every variable."""
    generator, logits = torch.Generator().manual_seed(0), {}

    def of(text):
        formula = Formula.of_diagram(Diagram(WORDS.bind(text), WORDS.theory))
        for variable in formula.variables:
            logits.setdefault(variable.key, 3 * torch.randn(200, generator=generator, dtype=torch.float64))
        return formula(torch.stack([logits[variable.key] for variable in formula.variables]))[0].sigmoid()

    return of


@pytest.mark.parametrize(
    ("narrow", "broad"),
    [
        ("at least 3 dogs", "count(dog) >= 2"),
        ("count(dog) >= 2", "dog"),
        ("exactly one zebra", "zebra"),
        ("count(red car) >= 2", "count(car) >= 2"),
        ("red cup left of laptop", "cup left of laptop"),
        ("cup left of laptop", "cup AND laptop"),
        ("man riding a horse", "person AND horse"),
        ("person on a bicycle", "people"),
    ],
)
def test_a_query_is_less_likely_than_what_it_implies(probability, narrow, broad):
    assert (probability(narrow) < probability(broad)).all()


def test_the_numbers_of_a_thing_are_one_distribution(probability):
    each = [probability(f"count(dog) = {number}") for number in range(4)]
    torch.testing.assert_close(sum(each), 1 - probability("count(dogs) >= 4"))
    torch.testing.assert_close(each[0], probability("no dogs"))


def test_a_relation_scores_as_its_converse(probability):
    torch.testing.assert_close(probability("cup left of laptop"), probability("laptop to the right of a cup"))
