"""Numbers among words, where they could be taken for something to look for."""

import pandas as pd
import pytest

from visualgebra import Labels, QueryError, read_query

RATED = pd.DataFrame({"image": list("abcde"), "rating": [1, 2, 3, 4, 5], "stars": [1, 0, 0, 0, 1]})


@pytest.mark.parametrize(
    ("query", "ratings"),
    [
        ("rating over 3 stars", [4, 5]),
        ("rating >= 4 stars", [4, 5]),
        ("rating 4 stars or more", [4, 5]),
        ("rating of 1 star", [1]),
        ("rating between 2 and 4 stars", [2, 3, 4]),
        ("rating over 3 AND stars", [5]),
    ],
)
def test_stars_are_the_unit_of_a_rating(query, ratings):
    assert RATED["rating"][Labels.from_frame(RATED).truth(query) == 1].tolist() == ratings


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("dog[area over 0.2]", "by a sign"),
        ("dog[x between 0.1 and 0.2]", "by a sign"),
        ("dog[overlaps no cat]", "takes one thing"),
        ("dog[near two cats]", "takes one thing"),
    ],
)
def test_they_are_not_searched_as_words_in_brackets(query, cause):
    with pytest.raises(QueryError, match=cause):
        read_query(query)
