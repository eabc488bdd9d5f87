"""The baselines of Attributes as Operators, the paper's own model, and ours, as methods for `run_pair_method`.

Each takes the training images, a seed and a checkpoint, which it shows a scorer at each stage of its training.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, logsigmoid, one_hot, softplus, triplet_margin_loss

from visualgebra.algebra import Algebra
from visualgebra.backbones.devices import choose_device
from visualgebra.backbones.word_vectors import WordVectors
from visualgebra.common.kernels import to_tensor
from visualgebra.common.randomness import seeded
from visualgebra.index.index import Index, blocks
from visualgebra.labels.entries import ConceptLabels
from visualgebra.labels.labels import Labels
from visualgebra.language.expression import Phrase
from visualgebra.papers.baselines import RedWineNetwork, calibrated_svms
from visualgebra.papers.pair_protocol import Checkpoint, PairImages, Scorer
from visualgebra.scorers.modules.encoder import Encoder
from visualgebra.scorers.operators.space import OperatorSpace, starting_vectors
from visualgebra.scorers.operators.training import train_operators
from visualgebra.scorers.settings import Operators
from visualgebra.scorers.solvers.linear import LinearProblem, score
from visualgebra.scorers.solvers.optimise import minimise, mixed_precision
from visualgebra.search.describing import phrase_log_probabilities
from visualgebra.search.scanning import Scan

Function = Callable[[Tensor], Tensor]


class _Run:
    """One method's training: the images as standardised tensors, and the checkpoint that watches it."""

    def __init__(self, images: PairImages, checkpoint: Checkpoint, scale: float = 1.0) -> None:
        self.device, self.images, self.checkpoint = choose_device(None), images, checkpoint
        embeddings = to_tensor(images.embeddings, self.device)
        self.encoder = Encoder.standardising(embeddings)
        self.encoder.scale /= scale
        self.x = self.encoder(embeddings)
        self.shape = len(images.attributes), len(images.objects)
        self.pairs = torch.from_numpy(images.pairs).to(self.device)
        self.attributes, self.objects = self.pairs // self.shape[1], self.pairs % self.shape[1]
        self.seen, self.places = self.pairs.unique(return_inverse=True)
        self.everything = torch.arange(self.shape[0] * self.shape[1], device=self.device)

    def show(self, stage: int, function: Function) -> bool:
        @torch.no_grad()
        def scores(embeddings: np.ndarray) -> np.ndarray:
            return function(self.encoder(to_tensor(embeddings, self.device))).flatten(1).float().cpu().numpy()

        return self.checkpoint(stage, scores)

    def product(self, logits: Tensor, log_probabilities: Function) -> Tensor:
        """log p(attribute) + log p(object), from a logit for each attribute and then each object."""
        attributes, objects = map(log_probabilities, logits.split(list(self.shape), 1))
        return attributes[:, :, None] + objects[:, None]

    def primitives(self) -> Tensor:
        return torch.cat([one_hot(self.attributes, self.shape[0]), one_hot(self.objects, self.shape[1])], 1).float()

    def words(self, source: str | Path) -> Tensor:
        return torch.from_numpy(WordVectors(source)([*self.images.attributes, *self.images.objects])).to(self.device)

    def operands(self, table: Tensor, pairs: Tensor) -> tuple[Tensor, Tensor]:
        """From a row for each attribute and then each object, the two rows of each pair."""
        return table[pairs // self.shape[1]], table[self.shape[0] + pairs % self.shape[1]]

    def train(self, network: nn.Module, loss: Function, scores: Function, rate: float, epochs: int, batch: int) -> None:
        """The rate falls to 0 over the run, and each epoch ends with a checkpoint."""
        optimiser = torch.optim.AdamW(network.to(self.device).parameters(), rate, weight_decay=0.05, fused=True)
        for epoch in range(1, epochs + 1):
            network.train()
            batches = torch.randperm(len(self.x), device=self.device).split(batch)
            for step, rows in enumerate(batches):
                optimiser.param_groups[0]["lr"] = rate * (1 - (epoch - 1 + step / len(batches)) / epochs)
                optimiser.zero_grad()
                with mixed_precision(self.device):
                    value = loss(rows)
                value.backward()
                optimiser.step()
            network.eval()
            if not self.show(epoch, scores):
                return


def chance(images: PairImages, seed: int, checkpoint: Checkpoint) -> None:
    """Random scores.

    Args:
        images: the training images.
        seed: fixes the training.
        checkpoint: is shown each stage of it. `run_pair_method` supplies these three.

    >>> from visualgebra.evaluation import run_pair_method
    >>> run_pair_method(chance, split)[0]["closed"] < 0.5
    True
    """
    rng = np.random.default_rng(seed)
    checkpoint(0, lambda x: rng.random((len(x), len(images.attributes) * len(images.objects))))


def visprod_svm(images: PairImages, seed: int, checkpoint: Checkpoint, *, penalty: float = 1000.0) -> None:
    """p(attribute) · p(object), from linear SVMs that are Platt-scaled on a tenth of the images.

    Args:
        images: the training images.
        seed: fixes the training.
        checkpoint: is shown each stage of it. `run_pair_method` supplies these three.
        penalty: on the SVMs' weights.

    >>> from visualgebra.evaluation import run_pair_method
    >>> run_pair_method(visprod_svm, split, grid=[{"penalty": 30}])[0]["closed"] > 0.5
    True
    """
    run = _Run(images, checkpoint)
    with seeded(seed):
        held = torch.rand(len(images), device=run.device) < 0.1
        vectors = calibrated_svms(run.x, run.primitives(), held, penalty)
    run.show(0, lambda x: run.product(score(x, vectors), logsigmoid))


def visprod_nn(
    images: PairImages, seed: int, checkpoint: Checkpoint, *, dropout: float = 0.3, rate: float = 2e-3, epochs: int = 12
) -> None:
    """p(attribute) · p(object), from softmax layers over a hidden layer of 512.

    Args:
        images: the training images.
        seed: fixes the training.
        checkpoint: is shown each stage of it. `run_pair_method` supplies these three.
        dropout: after the hidden layer, and half of it before.
        rate: the first learning rate, which falls to 0.
        epochs: the most passes over the images.

    >>> from visualgebra.evaluation import run_pair_method
    >>> run_pair_method(visprod_nn, split)[0]["closed"] > 0.5
    True
    """
    run = _Run(images, checkpoint)
    with seeded(seed):
        hidden = [nn.Dropout(dropout / 2), nn.Linear(run.x.shape[1], 512), nn.GELU(), nn.Dropout(dropout)]
        network = nn.Sequential(*hidden, nn.Linear(512, sum(run.shape)))

        def loss(rows: Tensor) -> Tensor:
            attributes, objects = network(run.x[rows]).split(list(run.shape), 1)
            return cross_entropy(attributes, run.attributes[rows]) + cross_entropy(objects, run.objects[rows])

        run.train(network, loss, lambda x: run.product(network(x), nn.LogSoftmax(1)), rate, epochs, batch=256)


def analogous_attr(
    images: PairImages, seed: int, checkpoint: Checkpoint, *, penalty: float = 3000.0, rank: int = 30
) -> None:
    """An SVM for each seen pair, and for the rest a low-rank completion of the attribute × object × weight tensor.

    The factors are the most probable ones under Gaussian priors, where the original samples them. The stages
    are weaker and weaker priors.

    Args:
        images: the training images.
        seed: fixes the training.
        checkpoint: is shown each stage of it. `run_pair_method` supplies these three.
        penalty: on the SVMs' weights.
        rank: of the completion.

    >>> from visualgebra.evaluation import run_pair_method
    >>> run_pair_method(analogous_attr, split, grid=[{"penalty": 30, "rank": 6}])[0]["closed"] > 0.5
    True
    """
    run = _Run(images, checkpoint)
    known = LinearProblem(run.x, one_hot(run.places).float(), svm=True).solve(penalty)
    centre = known.mean(0)
    wanted = (known - centre) / (size := (known - centre).norm(dim=1).mean())
    with seeded(seed):
        words = (1 + 0.3 * torch.randn(sum(run.shape), rank, device=run.device)).div(2).requires_grad_()
        weights = (0.01 * torch.randn(rank, known.shape[1], device=run.device)).requires_grad_()

        def completed(pairs: Tensor) -> Tensor:
            return torch.mul(*run.operands(words, pairs)) @ weights

        def loss(prior: float) -> Tensor:
            error = (completed(run.seen) - wanted).square().sum()
            return error + prior * (words.square().sum() + weights.square().sum())

        for stage, prior in enumerate((0.1, 0.03, 0.01, 0.003)):
            minimise(partial(loss, prior), [words, weights], iterations=200)
            vectors = (completed(run.everything).detach() * size + centre).index_copy(0, run.seen, known)
            if not run.show(stage, partial(score, vectors=vectors)):
                return


def _compose_classifiers(run: _Run, table: Tensor, rate: float, epochs: int) -> None:
    """A network from two rows of `table` to a pair's classifier, with a cross-entropy that weighs an image's own
    pair as much as all the others."""
    table = nn.functional.normalize(table) * table.shape[1] ** 0.5
    network = RedWineNetwork(table.shape[1], run.x.shape[1] + 1)

    def logits(x: Tensor, pairs: Tensor) -> Tensor:
        return score(x, network(*run.operands(table, pairs))).float() / x.shape[1] ** 0.5

    def loss(rows: Tensor) -> Tensor:
        values = logits(run.x[rows], run.seen)
        own = values.gather(1, run.places[rows, None])[:, 0]
        return (softplus(-own) + (softplus(values).sum(1) - softplus(own)) / max(1, len(run.seen) - 1)).mean()

    run.train(network, loss, lambda x: logits(x, run.everything), rate, epochs, batch=1024)


def redwine(images: PairImages, seed: int, checkpoint: Checkpoint, *, rate: float = 1e-3, epochs: int = 8) -> None:
    """A pair's classifier from the SVM weights of its attribute and its object.

    Args:
        images: the training images.
        seed: fixes the training.
        checkpoint: is shown each stage of it. `run_pair_method` supplies these three.
        rate: the first learning rate, which falls to 0.
        epochs: the most passes over the images.

    >>> from visualgebra.evaluation import run_pair_method
    >>> run_pair_method(redwine, split, grid=[{"rate": 0.01, "epochs": 40}])[0]["closed"] > 0.5
    True
    """
    run = _Run(images, checkpoint)
    with seeded(seed):
        table = LinearProblem(run.x, run.primitives(), svm=True).solve(3000.0)[:, :-1]
        _compose_classifiers(run, table, rate, epochs)


def label_embed(
    images: PairImages,
    seed: int,
    checkpoint: Checkpoint,
    *,
    word_vectors: str | Path,
    rate: float = 1e-3,
    epochs: int = 15,
) -> None:
    """`redwine`, from word vectors.

    Args:
        images: the training images.
        seed: fixes the training.
        checkpoint: is shown each stage of it. `run_pair_method` supplies these three.
        word_vectors: a GloVe file.
        rate: the first learning rate, which falls to 0.
        epochs: the most passes over the images.

    >>> from visualgebra.evaluation import run_pair_method
    >>> run_pair_method(label_embed, split, grid=[{"word_vectors": "glove.txt"}])[0]["closed"] > 0.5  # doctest: +SKIP
    True
    """
    run = _Run(images, checkpoint)
    with seeded(seed):
        _compose_classifiers(run, run.words(word_vectors), rate, epochs)


def label_embed_plus(
    images: PairImages,
    seed: int,
    checkpoint: Checkpoint,
    *,
    word_vectors: str | Path,
    rate: float = 1e-3,
    epochs: int = 20,
) -> None:
    """Trainable word vectors, a network from two of them to a pair, an image layer, and the triplet loss.

    Args:
        images: the training images.
        seed: fixes the training.
        checkpoint: is shown each stage of it. `run_pair_method` supplies these three.
        word_vectors: a GloVe file.
        rate: the first learning rate, which falls to 0.
        epochs: the most passes over the images.

    >>> from visualgebra.evaluation import run_pair_method
    >>> grid = [{"word_vectors": "glove.txt"}]
    >>> run_pair_method(label_embed_plus, split, grid=grid)[0]["closed"] > 0.5  # doctest: +SKIP
    True
    """
    run = _Run(images, checkpoint, scale=0.3)
    with seeded(seed):
        words = nn.Embedding.from_pretrained(run.words(word_vectors), freeze=False)
        width = words.embedding_dim
        compose = nn.Sequential(nn.Linear(2 * width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width))
        embed = nn.Linear(run.x.shape[1], width)

        def table(pairs: Tensor) -> Tensor:
            return compose(torch.cat(run.operands(words.weight, pairs), 1)).float()

        def loss(rows: Tensor) -> Tensor:
            pairs, own = table(run.seen), run.places[rows]
            wrong = (own + torch.randint(1, max(2, len(pairs)), own.shape, device=run.device)) % len(pairs)
            anchors = embed(run.x[rows]).float()
            return triplet_margin_loss(anchors, pairs.index_select(0, own), pairs.index_select(0, wrong), 0.5)

        def scores(x: Tensor) -> Tensor:
            return -torch.cdist(embed(x), table(run.everything))

        run.train(nn.ModuleList([words, compose, embed]), loss, scores, rate, epochs, batch=512)


def paper_operators(
    images: PairImages, seed: int, checkpoint: Checkpoint, *, scale: float = 1.0, every: int = 5, **settings: Any
) -> None:
    """Attributes as Operators, on standardised features.

    Args:
        images: the training images.
        seed: fixes the training.
        checkpoint: is shown each stage of it. `run_pair_method` supplies these three.
        scale: multiplies the features.
        every: the epochs between checkpoints.
        settings: of `Operators.paper`.

    >>> from visualgebra.evaluation import run_pair_method
    >>> grid = [{"width": 16, "learning_rate": 0.01, "epochs": 30}]
    >>> run_pair_method(paper_operators, split, grid=grid)[0]["closed"] > 0.5
    True
    """
    run, operators = _Run(images, checkpoint, scale), Operators.paper(**settings)
    with seeded(seed):
        source = operators.word_vectors
        words = None if source is None else torch.from_numpy(WordVectors(source)(images.objects))
        starts = starting_vectors(operators, words, run.shape[1])
        space = OperatorSpace(operators, run.x.shape[1], run.shape[0], starts).to(run.device)
        antonyms = [(images.attributes.index(a), images.attributes.index(b)) for a, b in operators.antonyms]

        def after_epoch(epoch: int) -> bool:
            due = epoch % every == 0 or epoch == operators.epochs
            return not due or run.show(epoch, lambda x: -torch.cdist(space.embed(x), space.pairs()[:-1].flatten(0, 1)))

        shown = one_hot(run.attributes, run.shape[0]).bool()
        train_operators(space, run.x, shown, run.objects, antonyms, after_epoch=after_epoch)


def fit_algebra(images: PairImages, seed: int, **settings: Any) -> Algebra:
    """What `Algebra.fit` makes of these `images`, with this `seed` and `settings` for its `Operators`."""
    ids, known = list(map(str, range(len(images)))), np.ones(len(images), bool)
    codes = dict(zip(("attribute", "object"), np.divmod(images.pairs, len(images.objects)), strict=True))
    entries = [
        ConceptLabels(column, name, np.flatnonzero(codes[column] == code), known)
        for column, names in (("attribute", images.attributes), ("object", images.objects))
        for code, name in enumerate(names)
    ]
    labels = Labels(ids, entries, attribute="attribute", object="object")
    algebra = Algebra(composer=None, operators=replace(Operators.of("residual"), **settings), seed=seed)
    return algebra.fit(Index.from_embeddings(images.embeddings, ids), labels)


def phrase_scorer(algebra: Algebra, images: PairImages) -> Scorer:
    """A function from embeddings to the log-probability that `exact` gives each pair.

    `algebra` is what `fit_algebra` made of `images`. A pair with too rare a word comes last.
    """
    terms = algebra.vocabulary.terms
    attributes, objects = terms[: len(images.attributes)], terms[len(images.attributes) :]
    phrases = {
        first * len(objects) + second: Phrase(attribute.name, target.name)
        for first, attribute in enumerate(attributes)
        for second, target in enumerate(objects)
        if not (attribute.problem or target.problem)
    }

    def scores(embeddings: np.ndarray) -> np.ndarray:
        result = np.full((len(embeddings), len(attributes) * len(objects)), -1e4, np.float32)
        for start, block in blocks(embeddings, 1024):
            found = phrase_log_probabilities(Scan(algebra.model_, block), list(phrases.values()), slice(0, len(block)))
            result[start : start + len(block), list(phrases)] = found
        return result

    return scores


def ours(images: PairImages, seed: int, checkpoint: Checkpoint, **settings: Any) -> None:
    """The phrases of an `Algebra`.

    Args:
        images: the training images.
        seed: fixes the training.
        checkpoint: is shown each stage of it. `run_pair_method` supplies these three.
        settings: of `Operators`.

    >>> from visualgebra.evaluation import run_pair_method
    >>> run_pair_method(ours, split, grid=[{"steps": 10}])[0]["closed"] > 0.5
    True
    """
    checkpoint(0, phrase_scorer(fit_algebra(images, seed, **settings), images))
