"""Every scorer but that of concepts, which is fitted first so that these can build on it."""

from typing import Any

from visualgebra.scorers.condition import ConditionScorer, EitherScorer
from visualgebra.scorers.count import CountScorer
from visualgebra.scorers.description import DescriptionScorer
from visualgebra.scorers.example.scorer import ExampleScorer
from visualgebra.scorers.fact.scorer import FactScorer
from visualgebra.scorers.phrase.scorer import PhraseScorer
from visualgebra.scorers.relation import RelationScorer
from visualgebra.scorers.scorer import Scorer

SCORERS: tuple[type[Scorer[Any]], ...] = (
    ConditionScorer,
    CountScorer,
    DescriptionScorer,
    EitherScorer,
    ExampleScorer,
    FactScorer,
    PhraseScorer,
    RelationScorer,
)
