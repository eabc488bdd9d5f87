"""The kinds of leaf, in the order in which they are fitted. A later one may build on an earlier, and is asked first."""

from visualgebra.leaves.answered.kind import Answered
from visualgebra.leaves.count import Counts
from visualgebra.leaves.description import Descriptions
from visualgebra.leaves.example import Examples
from visualgebra.leaves.fact.kind import Facts
from visualgebra.leaves.kind import Kind
from visualgebra.leaves.regions.kind import OnRegions
from visualgebra.leaves.relation import Relations
from visualgebra.leaves.shipped.attributes import Attributes
from visualgebra.leaves.shipped.nouns import ShippedWords
from visualgebra.leaves.whole_image.kind import OnWholeImages
from visualgebra.leaves.words.kind import Words
from visualgebra.leaves.words.relative import RelativeWords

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
