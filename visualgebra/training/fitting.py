"""From labelled embeddings to a model: primitives, operators and their calibration on held-out images."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from visualgebra.backbones.word_vectors import WordVectors
from visualgebra.errors import DataError
from visualgebra.index.arrays import blocks, spread_rows
from visualgebra.index.index import Index
from visualgebra.index.training_images import TrainingImages
from visualgebra.labels.labels import Labels
from visualgebra.labels.vocabulary import MIN_EXAMPLES, Term
from visualgebra.models.gates import Gates, pair_statistics
from visualgebra.models.model import Layout, Model
from visualgebra.models.text import TextSpace
from visualgebra.modules.encoder import Encoder
from visualgebra.modules.operators import OperatorSpace, starting_vectors
from visualgebra.modules.settings import Operators
from visualgebra.solvers.calibration import fit_platt
from visualgebra.solvers.chance import at_chance
from visualgebra.solvers.linear import base_rate_logits, log_loss, score
from visualgebra.training import primitives
from visualgebra.training.operator_training import train_operators
from visualgebra.training.primitives import Choice, Fold, Primitives, Task
from visualgebra.training.regions import fit_regions, uses_regions
from visualgebra.training.training_set import TrainingSet

TRAINING_VERSION = 2  # part of a cached model's key: raise it whenever `fit` would learn something else
STAGES = 7  # the most times that `fit_model` ticks
FOLDS = 4
_CROSS_VALIDATE_BELOW = 5000
_TEXT_SAMPLE = 8192
_SHARES = (0.5, 0.85)
_CLEARLY, _NOISE = 0.15, 5.0  # a larger share harms unseen pairs, so it must cut the loss by this part, and these nats
_ROWS = 1024  # of the targets at a time
MAX_LABELS = 500_000_000  # concepts × images; a quarter of that with phrases, whose gates need more memory


@dataclass(frozen=True)
class Recipe:
    operators: Operators
    adapter: bool | None
    svm: bool
    device: torch.device


def make_folds(targets: np.ndarray, count: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Rows dealt out in turn, grouped by their rarest concept, so that each fold gets its share of it."""
    frequency = sum((block == 1).sum(0) for _, block in blocks(targets, _ROWS))
    rarest = np.concatenate(
        [np.where(block == 1, frequency, len(targets) + 1).argmin(1) for _, block in blocks(targets, _ROWS)]
    )
    order = np.lexsort((rng.random(len(targets)), rarest))
    return [np.sort(order[start::count]) for start in range(count)]


def _targets(labels: Labels, terms: Sequence[Term], layout: Layout) -> Tensor:
    """Images × the layout's rows, in half precision."""
    cells = len(labels) * layout.size
    if cells > (limit := MAX_LABELS // (4 if layout.attributes and layout.objects else 1)):
        raise DataError(
            f"{len(layout.terms):,} concepts on {len(labels):,} images is past the limit of {limit:,} concepts × "
            "images in one fit: read fewer columns (--columns), or label fewer images"
        )
    targets = np.empty((layout.size, len(labels)), np.float16)
    for row, entry in enumerate(entry for entry, term in zip(labels.entries, terms, strict=True) if not term.problem):
        targets[row] = entry.truth()
    columns = torch.from_numpy(targets)
    for *rows, other in layout.groups.values():
        shown, unknown = torch.zeros(2, len(labels), dtype=torch.bool)
        for row in rows:
            shown |= columns[row] == 1
            unknown |= columns[row].isnan()
        columns[other] = torch.where(shown, 0, torch.where(unknown, torch.nan, 1))
    return columns.T.contiguous()


def _with_gates(task: Task, layout: Layout) -> Task:
    """Add a classifier for each attribute that sees only the objects it occurs with, and is told how often.

    A plain classifier learns "never on sandals" from a pair that is missing, and then cannot find that pair.
    """
    attributes, objects = task.targets[:, layout.attributes], task.targets[:, layout.objects]
    counts, frequencies = pair_statistics(attributes, objects)
    shows = (objects == 1).float()
    seen = shows @ (counts > 0).float().T > 0
    seen |= (seen & (attributes == 0)).sum(0) < MIN_EXAMPLES
    present = shows.sum(1, keepdim=True)
    offsets = torch.where(present > 0, shows @ frequencies[:, :-1].T / present.clamp_min(1), frequencies[:, -1])
    prior = task.prior[layout.attributes]
    prior[:, -1] -= task.start[layout.attributes]
    return replace(
        task,
        targets=torch.cat([task.targets, torch.where(seen, attributes, torch.nan)], 1),
        offsets=torch.cat([task.offsets.expand(task.targets.shape), offsets], 1),
        prior=torch.cat([task.prior, prior]),
        start=torch.cat([task.start, torch.zeros_like(prior[:, -1])]),
    )


def _antonyms(settings: Operators, labels: Labels, layout: Layout) -> list[tuple[int, int]]:
    def position(name: str) -> int:
        if (found := layout.find_attribute(name, labels.vocabulary)) is None:
            raise DataError(f"the antonym {name!r} is not an attribute with enough examples")
        return found

    return [(position(first), position(second)) for first, second in settings.antonyms]


def _gate_trainer(task: Task, labels: Labels, layout: Layout, settings: Operators) -> Callable[[Primitives], Gates]:
    antonyms, device = _antonyms(settings, labels, layout), task.inputs.device
    words = None
    if settings.word_vectors is not None:
        names = [layout.terms[row].words for row in layout.objects]
        words = torch.from_numpy(WordVectors(settings.word_vectors)(names)).to(device)
    attributes, objects = task.targets[:, layout.attributes], task.targets[:, layout.objects]
    statistics = pair_statistics(attributes, objects)
    described = (objects == 1).any(1) & ((attributes == 1).any(1) | ~attributes.isnan().any(1))

    def train(fitted: Primitives) -> Gates:
        starts = starting_vectors(settings, words, len(layout.objects))
        space = OperatorSpace(settings, fitted.encoder.width, len(layout.attributes), starts).to(device)
        torch.nn.init.zeros_(space.image.bias)
        if settings.model != "paper":  # so that with few labels the operator's term starts silent
            space.image.weight.data *= 0.1
        if len(rows := fitted.rows[described[fitted.rows]]):
            features = fitted.encoder.extend(task.inputs[rows])
            train_operators(space, features, attributes[rows] == 1, objects[rows].nan_to_num().argmax(1), antonyms)
        known = starts.new_zeros(len(starts), 0).to(device) if words is None else words
        return Gates(space.requires_grad_(False), fitted.vectors[layout.size :].clone(), *statistics, known)

    return train


def _held_out_gates(
    task: Task, layout: Layout, fitted: Sequence[tuple[Primitives, Gates, Tensor]], share: float
) -> tuple[float, Tensor]:
    """On the seen pairs of held-out images: the loss at this share, with one slope and offset for all phrases."""
    logits, targets = [], []
    for each, gates, held in fitted:
        gates.space.settings = replace(gates.space.settings, share=share)
        for position, row in enumerate(layout.objects):
            rows = held[task.targets[held, row] == 1]
            logits.append(score(each.encoder.extend(task.inputs[rows]), gates.of_known(position)).flatten())
            targets.append(task.targets[rows, layout.size :].flatten())
    scores, wanted = torch.cat(logits)[:, None], torch.cat(targets)[:, None]
    calibration = fit_platt(scores, wanted)[:, 0]
    return log_loss(scores * calibration[0] + calibration[1], wanted), calibration


def _tune_gates(gates: Gates, task: Task, layout: Layout, fitted: Sequence[tuple[Primitives, Gates, Tensor]]) -> None:
    """Calibrate, and give the operator a larger share where an attribute clearly looks different on each object."""
    least = gates.space.settings.share
    shares = [least, *(share for share in _SHARES if share > least > 0)]
    tried = {share: _held_out_gates(task, layout, fitted, share) for share in shares}
    share = min(tried, key=lambda each: tried[each][0] + (each != least) * (_CLEARLY * tried[least][0] + _NOISE))
    gates.space.settings, gates.calibration = replace(gates.space.settings, share=share), tried[share][1]


def _folds(targets: Tensor, held_out: np.ndarray | None, rng: np.random.Generator) -> list[Fold]:
    size = len(targets)
    if held_out is not None:
        parts = [held_out]
    elif size < _CROSS_VALIDATE_BELOW:
        parts = make_folds(targets.cpu().numpy(), FOLDS, rng) if size >= 2 * FOLDS else []
    else:
        parts = make_folds(targets.cpu().numpy(), 7, rng)[:1]
    splits = ((np.setdiff1d(np.arange(size), part), part) for part in parts)
    return [(torch.from_numpy(a).to(targets.device), torch.from_numpy(b).to(targets.device)) for a, b in splits]


def to_tensor(embeddings: np.ndarray, device: torch.device) -> Tensor:
    return torch.from_numpy(np.array(embeddings)).to(device).float()


def spread_sample(index: Index, count: int) -> np.ndarray:
    return np.asarray(index.embeddings[spread_rows(len(index), count)])


def text_model(index: Index, device: torch.device) -> Model:
    """A model with no labels, for a backbone that reads text."""
    sample = to_tensor(spread_sample(index, _TEXT_SAMPLE), device)
    encoder = Encoder.standardising(sample)
    text = TextSpace(index.fingerprint)
    text.measure(encoder(sample))
    nothing = sample.new_zeros(0, encoder.width + 1)
    return Model(index.fingerprint, [], encoder, nothing, sample.new_zeros(2, 0), TrainingImages(), text=text)


def fit_model(
    index: Index, data: TrainingSet, recipe: Recipe, rng: np.random.Generator, tick: Callable[[], object]
) -> Model:
    """Held-out images only choose and calibrate. Without them, folds do that, and every image is then used."""
    if not uses_regions(index, data.labels):
        return _fit_whole_images(index, data, recipe, rng, tick)
    # `neural` and `export` still read whole images, but that is not worth an adapter unless one is asked for.
    model = _fit_whole_images(index, data, replace(recipe, adapter=bool(recipe.adapter)), rng, tick)
    rows, labels = data.for_composer(index)
    return fit_regions(model, index, labels, rows)


def _fit_whole_images(
    index: Index, data: TrainingSet, recipe: Recipe, rng: np.random.Generator, tick: Callable[[], object]
) -> Model:
    labels, rows, held_out, terms = data.labels, data.rows, data.held_out, data.vocabulary.terms
    if labels is None:
        model = text_model(index, recipe.device) if index.fingerprint.reads_text else Model.blank()
        return replace(model, report=model.report | data.report)
    layout = Layout(terms)
    if not layout.terms:
        raise DataError(f"no concept can be learned from {len(labels):,} labelled images: {terms[0].problem}")
    embeddings = np.asarray(index.embeddings[rows])
    inputs, targets = to_tensor(embeddings, recipe.device), _targets(labels, terms, layout).to(recipe.device)
    start = base_rate_logits(targets)
    prior = torch.nn.functional.pad(start[:, None] * (not recipe.svm), (inputs.shape[1], 0))
    text = None
    if index.fingerprint.reads_text:
        blank = text_model(index, recipe.device)
        encoder, text = blank.encoder, blank.text
        assert text is not None
        prior[: len(layout.terms)] = text.priors([term.words for term in layout.terms], encoder, start)
    else:
        encoder = Encoder.standardising(inputs)
    inputs.sub_(encoder.mean).div_(encoder.scale)
    task = Task(encoder, inputs, targets, inputs.new_zeros(len(inputs), 1), prior, start, recipe.svm)
    has_phrases = bool(layout.attributes and layout.objects)
    task = _with_gates(task, layout) if has_phrases else task
    train_gates = _gate_trainer(task, labels, layout, recipe.operators) if has_phrases else None

    folds = _folds(targets, held_out, rng)
    choice = primitives.choose(task, folds, adapter=recipe.adapter, tick=tick) if folds else Choice()
    everything = torch.arange(len(inputs), device=recipe.device)
    final = primitives.fit(task, everything, choice) if held_out is None else choice.folds[0]
    tick()
    held = [(each, part) for each, (_, part) in zip(choice.folds, folds, strict=True)]
    calibration = torch.stack([torch.ones_like(start), torch.zeros_like(start)])
    if held:
        logits = torch.cat([each.logits(task, part)[:, : layout.size] for each, part in held])
        answers = torch.cat([targets[part] for _, part in held])
        calibration = fit_platt(logits, answers)
        data.report["chance"] = [layout.terms[row].name for row in at_chance(logits, answers, len(layout.terms))]
    gates = None
    if train_gates is not None:
        gates = train_gates(final)
        if held:
            tried = [(each, gates if each is final else train_gates(each), part) for each, part in held[:2]]
            _tune_gates(gates, task, layout, tried)
    tick()
    chosen = {"images": len(labels), "penalty": choice.penalty, "adapter_share": choice.blend}
    images = TrainingImages.of(index, rows)
    raw = final.vectors[: layout.size].clone()
    report = data.report | chosen
    return Model(
        index.fingerprint, terms, final.encoder, raw, calibration, images, gates, None, text, report, recipe.svm
    )
