"""Learning the colours, and the calibration of other attributes and of descriptions."""

from __future__ import annotations

import pandas as pd
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, nll_loss, normalize, one_hot

from shipped.nouns import best_of
from shipped.photos import Photos, logistic
from visualgebra.common.objects import areas
from visualgebra.language.nouns import NOUNS
from visualgebra.scorers.description import beyond_nouns
from visualgebra.scorers.modules.instances import InstanceNetwork
from visualgebra.scorers.phrase.colours import BASIC_COLOURS, COLOUR_CHOICES, TWO_COLOURS, ColourScores, choices_with
from visualgebra.scorers.solvers.optimise import minimise
from visualgebra.scorers.words.by_text import Words
from visualgebra.scorers.words.vectors import attribute_direction, directions, embed, stored_vectors

# Chosen on the remarks, and on about 460 model-labelled objects among the boxed photos. The remarks alone would
# mislead: people remark on what a photo is about, whose colour the whole photo's vector knows.
_MIXTURES = torch.tensor([[35.0, -20.0, 0.0, 1.7], [63.0, -40.0, 24.0, 0.0]])  # as `ColourScores` has them
_CLEAR_SCORE, _CLEAR_AREA, _TEACHER_SLOPE = 0.4, 0.03, 40.0
_OTHER_COLOURS_PASSED = 0.012  # the share of the colours that nobody named which may pass 0.5
_ATTRIBUTE_RATE = 0.3  # how often any other attribute is taken to be true of its object
_BY_TEXT_NOUNS = 8
_COLOURED = ("shirt", "bus", "cat", "plate", "horse", "dog", "umbrella", "truck", "chair", "bird")


def _colour_words(photos: Photos) -> Tensor:
    """Return each colour's direction: half from its word, and half from how it moves some everyday nouns."""
    texts = [f"a photo of a {colour} {noun}." for colour in COLOUR_CHOICES for noun in _COLOURED]
    on_nouns = embed(photos.fingerprint, texts).unflatten(0, (-1, len(_COLOURED))).mean(1)
    return normalize(
        sum(normalize(each - each.mean(0)) for each in (on_nouns, directions(photos.fingerprint, COLOUR_CHOICES)))
    )


def _pixel_weights(photos: Photos, words: Tensor) -> tuple[Tensor, Tensor]:
    """Return weights on a histogram, and its mean. The remarks are few, so the colours' words teach these.

    They do so on the thousands of large objects that the head is sure of.
    """
    clear = (photos.columns["objectness"] > _CLEAR_SCORE) & (areas(photos.columns["boxes"]) > _CLEAR_AREA)
    cosines = (photos.regions @ words.T + (photos.whole @ words.T)[:, None] / 2)[clear]
    taught, histograms = (
        (_TEACHER_SLOPE * (cosines - cosines.mean(0))).softmax(1),
        photos.columns["colours"][clear] / 255,
    )
    mean, weights, biases = histograms.mean(0), torch.zeros(len(words), histograms.shape[1]), torch.zeros(len(words))

    def loss() -> Tensor:
        errors = cross_entropy(5 * (histograms - mean) @ weights.T + biases, taught, reduction="none")
        return errors @ taught.amax(1) + weights.square().sum()

    minimise(loss, [weights.requires_grad_(), biases.requires_grad_()], iterations=60)
    return 5 * weights.detach(), mean


def _remarked(photos: Photos, words: Words, network: InstanceNetwork, remarks: pd.DataFrame) -> tuple[Tensor, Tensor]:
    """Return how likely each region is to be the object of each remark, and how likely its noun is to be seen."""
    logits = [
        photos.images(torch.tensor([each.row])).run([words.detector(each.object)])[0] for each in remarks.itertuples()
    ]
    logits, regions = torch.cat(logits), photos.images(torch.tensor(remarks.row.to_numpy())).regions
    chances = network(logits, logits, regions, 0 * logits, 0 * logits[:, 0])[0].sigmoid()
    weights = chances * areas(regions.boxes).sqrt()  # people remark on large objects
    return weights / weights.sum(1, keepdim=True), best_of(logits[..., None])[:, 0].sigmoid()


def fit_colours(photos: Photos, nouns: Words, network: InstanceNetwork) -> dict[str, Tensor]:
    """Each colour is its text vector and weights on the histogram. The remarks say how common each is."""
    remarks = photos.colours[photos.colours.object.isin(stored_vectors(photos.fingerprint))]
    rows, named = torch.tensor(remarks.row.to_numpy()), torch.tensor(remarks.colour.map(BASIC_COLOURS.index).to_numpy())
    words, (owners, shown) = _colour_words(photos), _remarked(photos, nouns, network, remarks)
    on_pixels, usual = _pixel_weights(photos, words)
    centres = _MIXTURES[:, :3] @ torch.stack([*2 * [photos.regions.mean((0, 1))], photos.whole.mean(0)])
    counted = torch.stack([one_hot(torch.tensor(choices_with(each)), len(words)).sum(0) for each in BASIC_COLOURS])
    start = TWO_COLOURS * (counted.sum(0) - 1) - centres @ words.T - _MIXTURES[:, 3:] * (on_pixels @ usual)
    images, biases = photos.images(rows), torch.zeros(len(words), requires_grad=True)
    scores = images.run([ColourScores(words, on_pixels, _MIXTURES, start)])[0].permute(1, 2, 0)

    def chances() -> Tensor:
        return torch.einsum("nr,nrc->nc", owners, (scores + biases).softmax(2))

    def loss() -> Tensor:
        said = chances() @ (counted / counted.sum(0)).T  # of two colours, a remark names either
        return nll_loss(said.log(), named, reduction="sum") + biases.square().sum() / 2 + 100 * biases[-1] ** 2

    minimise(loss, [biases], iterations=40)
    with torch.no_grad():
        # The offset at which each phrase, which is its noun times its colour, would just reach 0.5.
        needed = (0.5 / shown).logit(1e-7)[:, None] - (chances() @ counted.T.float()).logit(1e-7)
        regions, shares = images.regions.vectors, _MIXTURES.mean(0)[:3] / _MIXTURES.mean(0)[0]
        seen = torch.stack([torch.einsum("nr,nrw->nw", owners, regions), regions.mean(1), images.embeddings])
        slope, offset = _by_text(photos, remarks, torch.tensordot(shares, seen, 1))
        return {
            "vectors": words,
            "on_pixels": on_pixels,
            "mixtures": _MIXTURES,
            "biases": start + biases,
            "centres": centres,
            "offset": needed[one_hot(named, len(counted)) == 0].quantile(_OTHER_COLOURS_PASSED),
            "by_text": torch.cat([slope * shares, offset[None]]),
        }


def _by_text(photos: Photos, remarks: pd.DataFrame, seen: Tensor) -> Tensor:
    """Return the slope and offset of any other attribute. The colours, read by their text alone, stand in for those."""
    common = remarks.object.value_counts(sort=False).nlargest(_BY_TEXT_NOUNS).index
    cosines, truth = [], []
    for noun in common:
        chosen = (remarks.object == noun).to_numpy()
        for colour in remarks.colour[chosen].unique():
            cosines.append(seen[chosen.nonzero()] @ attribute_direction(photos.fingerprint, colour, noun))
            truth.append(torch.tensor((remarks.colour[chosen] == colour).to_numpy()))
    return _calibration(torch.cat(cosines), torch.cat(truth).float(), _ATTRIBUTE_RATE)


def _calibration(cosines: Tensor, truth: Tensor, rate: float) -> Tensor:
    """Return the slope and offset that make probabilities of `cosines`, where the share `rate` of cases are true."""
    shares = torch.where(truth == 1, rate / truth.mean(), (1 - rate) / (1 - truth.mean()))
    slope, offset = logistic(cosines[:, None], truth, torch.tensor([100.0]), None, shares)
    return torch.cat([slope, offset[None]])


def fit_descriptions(photos: Photos) -> dict[str, Tensor]:
    """A true remark, as a text, should fit its photo better than its nouns alone do. A false one should not."""
    colours, statements = photos.colours, photos.relations
    texts = [
        (each.row, f"{each.subject} {each.relation} a {each.object}", [each.subject, each.object], each.holds)
        for each in statements.itertuples()
    ]
    for at, each in enumerate(colours[colours.object.isin(NOUNS)].itertuples()):
        other = [colour for colour in BASIC_COLOURS if colour != each.colour][at % (len(BASIC_COLOURS) - 1)]
        texts += [(each.row, f"{name} {each.object}", [each.object], name != other) for name in (each.colour, other)]
    cosines = [photos.whole[row] @ beyond_nouns(photos.fingerprint, text, nouns) for row, text, nouns, _ in texts]
    return {"calibration": _calibration(torch.stack(cosines), torch.tensor([float(each[3]) for each in texts]), 0.5)}
