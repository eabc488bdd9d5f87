"""The kinds of leaf, in the order in which they are fitted. A later one may build on an earlier, and is asked first."""

from visualgebra.leaves.example import Examples
from visualgebra.leaves.fact.kind import Facts
from visualgebra.leaves.kind import Kind
from visualgebra.leaves.regions.kind import OnRegions
from visualgebra.leaves.whole_image.kind import OnWholeImages
from visualgebra.leaves.words.kind import Words
from visualgebra.leaves.words.relative import RelativeWords

KINDS: tuple[type[Kind], ...] = (Facts, RelativeWords, Words, OnWholeImages, OnRegions, Examples)
