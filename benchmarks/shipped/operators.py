"""Learning the operators: number, size, colour, other attributes, relations and descriptions.

They learn only from the nouns that are `allowed`, so that `scenes.py` can score it on the others.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import permutations

import pandas as pd
import torch
from torch import Tensor
from torch.nn.functional import nll_loss, one_hot

from shipped.nouns import Maps
from shipped.photos import Photos, logistic, spreads_of, where
from visualgebra import Number, Phrase, Relation
from visualgebra.language.attribute_words import FRAMING
from visualgebra.language.nouns import NOUNS, concept_key
from visualgebra.language.relations import WORDINGS
from visualgebra.scorers import count
from visualgebra.scorers.description import beyond_nouns
from visualgebra.scorers.modules.detectors import BEST
from visualgebra.scorers.modules.objects import shape_of
from visualgebra.scorers.phrase.shipped import BASIC_COLOURS, COLOUR_CHOICES, SHARPNESS, SIZE_SHARPNESS, choices_with
from visualgebra.scorers.relation import scorer as relation
from visualgebra.scorers.relation.module import relation_logits
from visualgebra.scorers.solvers.optimise import minimise
from visualgebra.scorers.words.vectors import attribute_direction, contrast, directions

Allowed = Callable[[str], bool]

# All chosen by leaving nouns out, on the boxed photos and the remarks that are not about test photos.
_PHOTOS_OF_A_NOUN = 150  # so that `person` does not drown the others
_COLOUR_RIDGE = 0.01
_WHOLE_SHARE = 0.5  # 0.66 fits the remarks best, but lets a small object take the colour of a large one more often
_TWO_COLOURS = -1.5  # the bias of "black and white"
_TRUE_STATEMENTS_PASSED = 0.8  # the share of true statements with `on` and the like that pass 0.5, given their nouns
_OTHER_COLOURS_PASSED = 0.024  # the share of the colours that nobody named which may pass 0.5
_ATTRIBUTE_RATE = 0.3  # how often any other attribute is taken to be true of its object
_BY_TEXT_NOUNS = 12
_CONVERSE = {"on": "under", "under": "on", "next to": "next to"}
RELATIONS = WORDINGS | dict.fromkeys(["adjacent to", "at the side of", "close to", "near"], "next to")


def fit_operators(photos: Photos, maps: Maps, allowed: Allowed = lambda noun: True) -> dict[str, Tensor]:
    """Return the weights of every operator, by the names under which they are shipped."""
    nouns = [noun for noun in NOUNS if allowed(noun)]
    colours = photos.colours[photos.colours.object.map(allowed)]
    parts = {
        "counts": _counts(photos, maps, nouns),
        **{f"attributes.{word}": _size(photos, maps, nouns, word) for word in sorted(FRAMING)},
        "attributes": _colours(photos, maps, colours),
        "descriptions": _descriptions(photos, colours, _statements(photos, allowed)),
    }
    return _flat(parts) | fit_relations(photos, maps, allowed)


def untrained_operators(photos: Photos) -> dict[str, Tensor]:
    """Return the same operators with nothing learned: each reads only its text vector, from the object's regions."""
    words, reader = directions(photos.fingerprint, COLOUR_CHOICES), count.untrained(photos.fingerprint.width)
    colours = {"colours": 40 * words, "biases": torch.zeros(len(words)), "context": torch.zeros(2)}
    parts = {"attributes": colours | {"offset": torch.tensor(0.0)}, "attributes.close-up": reader}
    return _flat(parts | {"attributes.distant": reader | {"text": -reader["text"]}})


def _statements(photos: Photos, allowed: Allowed) -> pd.DataFrame:
    return photos.relations[photos.relations.subject.map(allowed) & photos.relations.object.map(allowed)]


def _flat(parts: dict[str, dict[str, Tensor]]) -> dict[str, Tensor]:
    return {f"{part}.{name}": value for part, weights in parts.items() for name, value in weights.items()}


def _counts(photos: Photos, maps: Maps, nouns: Sequence[str]) -> dict[str, Tensor]:
    def truths(noun: str) -> Tensor:
        return torch.stack([photos.truth(Number(noun) >= number) for number in range(2, count.MOST + 1)], 1)

    return _reader(photos, maps, nouns, truths, "number", count.SHARPNESS, (0.03, 0.03))


def _size(photos: Photos, maps: Maps, nouns: Sequence[str], word: str) -> dict[str, Tensor]:
    def truths(noun: str) -> Tensor:
        return photos.truth(Phrase(word, noun))[:, None]

    weights = _reader(photos, maps, nouns, truths, "size", SIZE_SHARPNESS, (4.0, 1.5))
    return {name: value for name, value in weights.items() if name != "steps"}


def _reader(
    photos: Photos,
    maps: Maps,
    nouns: Sequence[str],
    truths: Callable[[str], Tensor],
    text: str,
    sharpness: float,
    variances: tuple[float, float],
) -> dict[str, Tensor]:
    """Return the weights of a `noun_reader`. `truths` gives a noun's photos × steps, and all steps share one score."""
    features, wanted = [], []
    for noun in nouns:
        rows = where(photos.truth(noun) == 1)[:_PHOTOS_OF_A_NOUN]
        logits, direction = maps(noun, rows), contrast(photos.fingerprint, text, noun)
        vectors = torch.stack([photos.pooled(rows, logits, sharpness), photos.whole[rows]], 1)
        own = one_hot(torch.tensor(NOUNS.index(noun)), len(NOUNS)).expand(len(rows), -1)
        features.append([*vectors.unbind(1), vectors @ direction, shape_of(logits, photos.images(rows[:1])), own])
        wanted.append(truths(noun)[rows])
    blocks, truth = [torch.cat(each).float() for each in zip(*features, strict=True)], torch.cat(wanted)
    rows, steps = (~truth.isnan()).nonzero().T
    blocks = [*(block[rows] for block in blocks), one_hot(steps).float()]
    spreads = [spreads_of(block, variance) for block, variance in zip(blocks, variances, strict=False)]
    spreads += [
        torch.full(block.shape[1:], spread) for block, spread in zip(blocks[2:], (40, 0.3, 0.5, 5), strict=True)
    ]
    # The steps of one photo say much the same, so together they count as one.
    shares = torch.full((len(rows),), truth.shape[1] ** -0.5)
    weights, bias = logistic(torch.cat(blocks, 1), truth[rows, steps], torch.cat(spreads).float(), None, shares)
    names = ("on_object", "on_whole", "text", "on_shape", "by_noun", "steps")
    learned = dict(zip(names, weights.split([block.shape[1] for block in blocks]), strict=True))
    return learned | {"bias": bias + learned["steps"][0], "steps": learned["steps"] - learned["steps"][0]}


def _colours(photos: Photos, maps: Maps, remarks: pd.DataFrame) -> dict[str, Tensor]:
    """Each colour is its text vector and a small correction, and the colours share one softmax."""
    rows, named = torch.tensor(remarks.row.to_numpy()), torch.tensor(remarks.colour.map(BASIC_COLOURS.index).to_numpy())
    logits = torch.cat([maps(noun, row[None]) for noun, row in zip(remarks.object, rows, strict=True)])
    seen = torch.stack([photos.pooled(rows, logits, SHARPNESS), photos.regions.mean(1)[rows], photos.whole[rows]])
    words, centres = directions(photos.fingerprint, COLOUR_CHOICES), seen.mean(1)
    moves, numbers = torch.zeros_like(words).requires_grad_(), torch.tensor([1.0, 0.0], requires_grad=True)
    biases, counted = torch.zeros(len(words), requires_grad=True), torch.zeros(len(BASIC_COLOURS), len(words))
    for flags, colour in zip(counted, BASIC_COLOURS, strict=True):
        flags[choices_with(colour)] = 1
    start = _TWO_COLOURS * (counted.sum(0) - 1)

    def parts() -> tuple[Tensor, Tensor]:
        return 40 * numbers[0] * words + moves, torch.cat([torch.ones(1), numbers[1:], torch.tensor([_WHOLE_SHARE])])

    def chances() -> Tensor:
        vectors, shares = parts()
        return (torch.tensordot(shares, seen - centres[:, None], 1) @ vectors.T + start + biases).softmax(1)

    def loss() -> Tensor:
        said = chances() @ (counted / counted.sum(0)).T  # of two colours, a remark names either
        penalty = _COLOUR_RIDGE * len(named) * moves.square().sum() + biases[:-1].square().sum() + 100 * biases[-1] ** 2
        return nll_loss(said.log(), named, reduction="sum") + penalty

    minimise(loss, [moves, numbers, biases], iterations=150)
    with torch.no_grad():
        (vectors, shares), shown = parts(), (logits.topk(len(BEST), 1).values @ torch.tensor(BEST)).sigmoid()
        # The offset at which each phrase, which is its noun times its colour, would just reach 0.5.
        needed = (0.5 / shown).logit(1e-7)[:, None] - (chances() @ counted.T).logit(1e-7)
        offset, centre = needed[one_hot(named, len(counted)) == 0].quantile(_OTHER_COLOURS_PASSED), shares @ centres
        weights = {"colours": vectors, "biases": start + biases - vectors @ centre, "slope": 40 * numbers[0]}
        weights |= {"centre": centre, "context": shares[1:], "offset": offset}
    return weights | {"by_text": _by_text(photos, remarks, torch.tensordot(shares, seen, 1))}


def _by_text(photos: Photos, remarks: pd.DataFrame, seen: Tensor) -> Tensor:
    """Return the slope and offset of any other attribute. The colours, read by their text alone, stand in for those."""
    common = photos.colours.object.value_counts(sort=False).nlargest(_BY_TEXT_NOUNS).index
    cosines, truth = [], []
    for vector, noun, named in zip(seen, remarks.object, remarks.colour, strict=True):
        for colour in BASIC_COLOURS if noun in common else ():
            cosines.append(vector @ attribute_direction(photos.fingerprint, colour, noun))
            truth.append(float(colour == named))
    return _calibration(torch.stack(cosines), torch.tensor(truth), _ATTRIBUTE_RATE)


def _calibration(cosines: Tensor, truth: Tensor, rate: float) -> Tensor:
    """Return the slope and offset that make probabilities of `cosines`, where the share `rate` of cases are true."""
    shares = torch.where(truth == 1, rate / truth.mean(), (1 - rate) / (1 - truth.mean()))
    slope, offset = logistic(cosines[:, None], truth, torch.tensor([100.0]), None, shares)
    return torch.cat([slope, offset[None]])


def fit_relations(photos: Photos, maps: Maps, allowed: Allowed) -> dict[str, Tensor]:
    """Boxes teach the sides. People's statements teach the others, and are too few to move them far."""
    examples: dict[str, list[tuple[Tensor, Tensor, Tensor]]] = {name: [] for name in relation.UNTRAINED}
    shown = {noun: photos.truth(noun) == 1 for noun in NOUNS if allowed(noun)}
    for first, second in permutations(shown, 2):
        rows = where(shown[first] & shown[second])[:30]
        for side in relation.SIDES if len(rows) else ():
            truth = photos.truth(Relation(side)(first, second))[rows]
            known = rows[~truth.isnan()]
            examples[side].append((maps(first, known), maps(second, known), truth[~truth.isnan()]))
    for each in _statements(photos, allowed).itertuples():
        row, name = torch.tensor([each.row]), RELATIONS.get(each.relation)
        said = maps(concept_key(each.subject), row), maps(each.object, row), torch.tensor([float(each.holds)])
        if name in examples and name not in relation.SIDES:
            examples[name].append(said)
        if name in _CONVERSE and (each.holds or name == "next to"):  # a cat on a bed has the bed under it
            examples[_CONVERSE[name]].append((said[1], said[0], said[2]))
        if name in ("on", "under") and each.holds:  # and the bed is not on the cat
            examples[name].append((said[1], said[0], 1 - said[2]))
            examples[_CONVERSE[name]].append((*said[:2], 1 - said[2]))
    learned = {}
    for name, found in examples.items():
        first, second, truth = map(torch.cat, zip(*found, strict=True))
        weights = relation.refine(torch.tensor(relation.UNTRAINED[name]), first, second, truth, ridge=2.0)
        if name not in relation.SIDES:  # half of the statements were written to be false, which is no natural rate
            weights[-1] -= relation_logits(first, second, weights)[truth == 1].quantile(1 - _TRUE_STATEMENTS_PASSED)
        learned[f"relations.{name}"] = weights
    return learned


def _descriptions(photos: Photos, colours: pd.DataFrame, statements: pd.DataFrame) -> dict[str, Tensor]:
    """A true remark, as a text, should fit its photo better than its nouns alone do. A false one should not."""
    texts = [
        (each.row, f"{each.subject} {each.relation} a {each.object}", [each.subject, each.object], each.holds)
        for each in statements.itertuples()
    ]
    for at, each in enumerate(colours[colours.object.isin(NOUNS)].itertuples()):
        other = [colour for colour in BASIC_COLOURS if colour != each.colour][at % (len(BASIC_COLOURS) - 1)]
        texts += [(each.row, f"{name} {each.object}", [each.object], name != other) for name in (each.colour, other)]
    cosines = [photos.whole[row] @ beyond_nouns(photos.fingerprint, text, nouns) for row, text, nouns, _ in texts]
    return {"calibration": _calibration(torch.stack(cosines), torch.tensor([float(each[3]) for each in texts]), 0.5)}
