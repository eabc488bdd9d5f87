"""A compiled query as a torch module, for training loops and for `torch.export`."""

import copy
import math
from contextlib import nullcontext
from functools import reduce

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, logsigmoid

from visualgebra.compiler.formula import CERTAIN, Formula
from visualgebra.compiler.linear import LinearLeaf, LinearScorer, share_out
from visualgebra.compiler.program import Program
from visualgebra.errors import BackboneError, VisualgebraError
from visualgebra.modules.encoder import Encoder


class QueryModule(nn.Module):
    """From raw embeddings (… × width) to the query's logits (…). It owns copies of its weights, which are frozen."""

    rows: Tensor
    limits: Tensor

    def __init__(self, program: Program, encoder: Encoder) -> None:
        super().__init__()
        self.encoder, self.constant = copy.deepcopy(encoder), program.constant
        if self.constant is None:
            leaves = [leaf for leaf in program.leaves if isinstance(leaf, LinearLeaf)]
            if len(leaves) < len(program.leaves):
                raise VisualgebraError(
                    "a torch module sees raw embeddings alone, which hold no facts, given labels or example images: "
                    "leave those out of the query"
                )
            scorer = LinearScorer(leaves)
            self.vectors = nn.Parameter(scorer.vectors.clone(), requires_grad=False)
            self.rivals = [(part.start, part.stop, exhaustive) for part, exhaustive in scorer.rivals]
            self.register_buffer("rows", scorer.rows.clone(), persistent=False)
            self.register_buffer("limits", scorer.limits.clone(), persistent=False)
            self.steps, self.output = (
                (program.steps(), program.output) if isinstance(program, Formula) else ([], (0, 0))
            )

    def forward(self, embeddings: Tensor) -> Tensor:
        width = len(self.encoder.mean)
        if embeddings.shape[-1] != width:
            raise BackboneError(
                f"wrong width: the query takes embeddings of {width} values, not {embeddings.shape[-1]}"
            )
        rows = embeddings.reshape(-1, width).to(self.encoder.mean.dtype)
        if self.constant is not None:  # still a function of the input, so that a loss on it can go backward
            return (0 * rows[:, 0] + (CERTAIN if self.constant else -CERTAIN)).reshape(embeddings.shape[:-1])
        kind = rows.device.type  # a small probability does not survive half precision, so autocast is turned off
        with torch.autocast(kind, enabled=False) if torch.amp.is_autocast_available(kind) else nullcontext():
            logits = linear(self.encoder(rows), self.vectors[:, :-1], self.vectors[:, -1]).T
            for start, stop, exhaustive in self.rivals:
                logits = torch.cat([logits[:start], share_out(logits[start:stop], exhaustive), logits[stop:]])
            logits = logits[self.rows].clamp(-self.limits, self.limits)
            return (self._formula(logits) if self.steps else logits[0]).reshape(embeddings.shape[:-1])

    def _formula(self, leaves: Tensor) -> Tensor:
        """On logarithms, so that an image far from matching still has a gradient."""
        logs: dict[int, Tensor] = {}
        for register, kind, argument in self.steps:
            if kind == "sum":
                terms = (reduce(torch.add, (logs[factor] for factor in term)) for term in argument)
                logs[register] = reduce(torch.logaddexp, terms)
            elif kind == "rest":
                taken = torch.stack([logs[part] for part in argument]).logsumexp(0)
                logs[register] = (-taken.expm1()).clamp_min(1e-12).log()
            elif kind == "constant":
                logs[register] = torch.full_like(leaves[0], 0 if argument else -math.inf)
            else:
                logs[register] = logsigmoid(leaves[argument] if kind == "true" else -leaves[argument])
        return logs[self.output[0]] - logs[self.output[1]]
