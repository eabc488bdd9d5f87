"""The kinds of leaf, in the order in which they are fitted. A later one may build on an earlier, and is asked first."""

from visualgebra.scorers.answers.corrections import Answered
from visualgebra.scorers.concept.regions.classifiers import OnRegions
from visualgebra.scorers.concept.whole_image.classifiers import OnWholeImages
from visualgebra.scorers.concept.words.by_text import Words
from visualgebra.scorers.concept.words.relative import RelativeWords
from visualgebra.scorers.concept.words.shipped import ShippedWords
from visualgebra.scorers.count import Counts
from visualgebra.scorers.description import Descriptions
from visualgebra.scorers.example.scorer import Examples
from visualgebra.scorers.fact.scorer import Facts
from visualgebra.scorers.phrase.attributes import Attributes
from visualgebra.scorers.relation.scorer import Relations
from visualgebra.scorers.scorer import Kind

KINDS: tuple[type[Kind], ...] = (
    Facts,
    RelativeWords,
    ShippedWords,
    Words,
    OnWholeImages,
    OnRegions,
    Attributes,
    Counts,
    Relations,
    Descriptions,
    Examples,
    Answered,
)
