"""The leaf of a phrase that is found on regions, whichever kinds its words come from."""

from collections.abc import Sequence

from visualgebra.language.expression import Atom, Phrase, Remainder
from visualgebra.scorers.model import Model
from visualgebra.scorers.modules.leaf import Leaf
from visualgebra.scorers.phrase.modules import BestOfPhrase, PhraseDetector
from visualgebra.scorers.remainders import remainder_leaf


def phrase_of(variable: Atom) -> Phrase | None:
    """Return the phrase whose remainder a variable is, if it is one."""
    return variable.atom if isinstance(variable, Remainder) and isinstance(variable.atom, Phrase) else None


def found_on_regions(model: Model, phrase: Phrase, calibration: Sequence[float] | None = None) -> BestOfPhrase | None:
    """Return the module that gives a whole phrase's logit from its locator, if it has one."""
    if not isinstance(detector := model.locator(phrase), PhraseDetector):
        return None
    target = model.leaf(phrase.object)
    return BestOfPhrase(detector, calibration or (1.0, 0.0), None if target.reads_regions else target)


def phrase_leaf(model: Model, phrase: Phrase, calibration: Sequence[float] | None = None) -> Leaf | None:
    """Return the leaf of a phrase's remainder, from the phrase's locator. Only boxes give a `calibration`."""
    if (whole := found_on_regions(model, phrase, calibration)) is None:
        return None
    leaf = remainder_leaf(model, Remainder(phrase), whole)
    if calibration is None:
        leaf.uncalibrated = phrase.text
    return leaf
