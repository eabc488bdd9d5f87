"""Leaves that read detectors: a word, a concept learned on regions, and the gate of a phrase about one object."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from visualgebra.common.metrics import sigmoid
from visualgebra.compiler.exact import compile_exact
from visualgebra.compiler.formula import Formula
from visualgebra.compiler.leaf import Leaf, Rows, Scorer
from visualgebra.compiler.leaves import Leaves
from visualgebra.compiler.linear import LEAF_LIMIT, share_out
from visualgebra.index.index import Index
from visualgebra.language.expression import Phrase
from visualgebra.models.detectors import BEST_OF_PHRASE, Detector, of_best, region_logits, together
from visualgebra.storage.checksums import digest

_BLOCK_PRODUCTS = 1 << 16  # images × vectors at a time
_GATE_LIMIT = 12.0


class View:
    """Some rows of an index, with the logits of all the detectors that some leaves need."""

    def __init__(self, leaves: Sequence[RegionalLeaf], index: Index, rows: Rows, dtype: torch.dtype) -> None:
        self.index, self.rows = index, rows
        detectors = _detectors(leaves)
        self.regions = dict(zip(detectors, region_logits(detectors, index, rows, dtype), strict=True))
        self._logits: dict[int, np.ndarray] = {}

    def logits(self, leaf: Leaf) -> np.ndarray:
        if id(leaf) not in self._logits:
            found = leaf.seen_in(self) if isinstance(leaf, RegionalLeaf) else leaf.logits(self.index, self.rows)
            self._logits[id(leaf)] = found
        return self._logits[id(leaf)]


def _detectors(leaves: Sequence[Leaf]) -> list[Detector]:
    return list(dict.fromkeys(each for leaf in leaves if isinstance(leaf, RegionalLeaf) for each in leaf.detectors))


class RegionalLeaf(Leaf):
    @property
    def detectors(self) -> list[Detector]:
        raise NotImplementedError

    def seen_in(self, view: View) -> np.ndarray:
        raise NotImplementedError

    @property
    def family(self) -> Hashable:
        return RegionalLeaf

    @classmethod
    def together(cls, leaves: Sequence[RegionalLeaf], *, precise: bool) -> Scorer:
        size = int(np.clip(_BLOCK_PRODUCTS // sum(len(each.vectors) for each in _detectors(leaves)), 16, 8192))

        def score(index: Index, rows: Rows) -> np.ndarray:
            listed = np.arange(*rows.indices(len(index))) if isinstance(rows, slice) else rows
            result = np.empty((len(leaves), len(listed)), np.float64 if precise else np.float32)
            for start in range(0, len(listed), size):
                part = listed[start : start + size]
                in_a_row = len(part) == part[-1] - part[0] + 1 and (np.diff(part) == 1).all()  # then nothing is copied
                block = slice(part[0], part[-1] + 1) if in_a_row else part
                view = View(leaves, index, block, torch.float64 if precise else torch.float32)
                result[:, start : start + size] = [view.logits(leaf) for leaf in leaves]
            return result

        return score


@dataclass(eq=False)
class ConceptLeaf(RegionalLeaf):
    """One of some `rivals`, whose probabilities sum to at most 1. `locator` says best where it is.

    What labels taught on regions is of no use on an index without them, where `on_whole` takes over.
    """

    rivals: list[Detector]
    position: int
    locator: Detector
    on_whole: Leaf | None = None
    caveat: str | None = None

    @property
    def detectors(self) -> list[Detector]:
        return self.rivals

    @cached_property
    def key(self) -> str:
        return digest([each.checksum for each in self.rivals], self.position, self.on_whole and self.on_whole.key)

    def seen_in(self, view: View) -> np.ndarray:
        if view.index.regions is None and self.on_whole is not None:
            return view.logits(self.on_whole)
        logits = torch.stack([of_best(view.regions[each]) for each in self.rivals]).clamp(-LEAF_LIMIT, LEAF_LIMIT)
        return (share_out(logits, exhaustive=False) if len(logits) > 1 else logits)[self.position].numpy()

    def where(self, index: Index, rows: np.ndarray) -> np.ndarray:
        return region_logits([self.locator], index, rows)[0].numpy()


@dataclass(eq=False)
class PhraseLeaf(RegionalLeaf):
    """A phrase's gate. It takes the value that gives the phrase the probability which its regions show.

    It goes only as far as the phrase's words and the shorter phrases allow. So a phrase never exceeds any of them,
    and every law of `exact` holds.
    """

    phrase: Phrase
    source: Leaves = field(repr=False)
    target: Detector
    attributes: list[tuple[Detector, bool]]
    calibration: Tensor
    caveat: str | None = None

    @cached_property
    def _formula(self) -> Formula:
        return compile_exact(self.phrase, self.source)

    @cached_property
    def _below(self) -> list[Leaf]:
        return [self.source(self.phrase.object), *(leaf for leaf in self._formula.leaves if leaf is not self)]

    @cached_property
    def detectors(self) -> list[Detector]:
        return [self.target, *(detector for detector, _ in self.attributes), *_detectors(self._below)]

    @cached_property
    def key(self) -> str:
        own = [self.target.checksum, *([detector.checksum, sign] for detector, sign in self.attributes)]
        return digest(own, self.calibration.numpy(), [leaf.key for leaf in self._below])

    def _joint(self, regions: dict[Detector, Tensor]) -> Tensor:
        signed = [regions[detector] if positive else -regions[detector] for detector, positive in self.attributes]
        return together(regions[self.target], signed)

    def seen_in(self, view: View) -> np.ndarray:
        joint, target = of_best(self._joint(view.regions), BEST_OF_PHRASE).double(), self._below[0]
        if not isinstance(target, ConceptLeaf):  # the object was learned on whole images: its word only says where
            shown = of_best(together(view.regions[self.target], []), BEST_OF_PHRASE)
            joint *= torch.from_numpy(view.logits(target)).sigmoid() / shown
        wanted = (self.calibration[0] * joint.logit(1e-12) + self.calibration[1]).sigmoid().numpy()

        def with_gate(logit: float) -> np.ndarray:
            columns = [
                np.full(len(wanted), logit) if leaf is self else view.logits(leaf) for leaf in self._formula.leaves
            ]
            return sigmoid(self._formula.logits(columns))

        if self._formula.constant is not None:
            return np.zeros(len(wanted))
        least, most = with_gate(-2 * LEAF_LIMIT), with_gate(2 * LEAF_LIMIT)
        gate = torch.from_numpy((wanted - least) / np.maximum(most - least, 1e-300))
        return gate.logit(np.exp(-_GATE_LIMIT)).numpy()

    def where(self, index: Index, rows: np.ndarray) -> np.ndarray:
        own = [self.target, *(detector for detector, _ in self.attributes)]
        return self._joint(dict(zip(own, region_logits(own, index, rows), strict=True))).logit(1e-9).numpy()
