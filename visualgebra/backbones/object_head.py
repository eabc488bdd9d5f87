"""A small network that finds objects of any kind in a vision transformer's tokens."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional

SIDE = 14  # of the grid of tokens
LAYERS = (4, 8, 12)  # of the transformer, whose tokens the head reads
_WIDTH, _HEADS = 160, 4


def token_centres(like: Tensor) -> Tensor:
    """Return how far across and how far down each token is, from 0 to 1: tokens × 2."""
    steps = (torch.arange(SIDE, dtype=like.dtype, device=like.device) + 0.5) / SIDE
    return torch.stack([steps.repeat(SIDE), steps[:, None].expand(SIDE, SIDE).flatten()], 1)


class _Convolution(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.depthwise = nn.Conv2d(_WIDTH, _WIDTH, 5, padding=2, groups=_WIDTH)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.depthwise(tokens.unflatten(1, (SIDE, SIDE)).permute(0, 3, 1, 2)).permute(0, 2, 3, 1).flatten(1, 2)


class _Attention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm, self.inputs = nn.LayerNorm(_WIDTH), nn.Linear(_WIDTH, 3 * _WIDTH)

    def forward(self, tokens: Tensor) -> Tensor:
        query, keys, values = self.inputs(self.norm(tokens)).unflatten(2, (3, _HEADS, -1)).permute(2, 0, 3, 1, 4)
        weights = (query * query.shape[-1] ** -0.5 @ keys.mT).softmax(3)  # trains twice as fast as the fused kernel
        return (weights @ values).transpose(1, 2).flatten(2)


class _Block(nn.Module):
    """Mixes the tokens, passes each through a small MLP, and adds the result to it."""

    def __init__(self, mixer: nn.Module) -> None:
        super().__init__()
        self.mixer = mixer
        self.mlp = nn.Sequential(
            nn.LayerNorm(_WIDTH), nn.Linear(_WIDTH, 2 * _WIDTH), nn.ReLU(), nn.Linear(2 * _WIDTH, _WIDTH)
        )

    def forward(self, tokens: Tensor) -> Tensor:
        return tokens + self.mlp(self.mixer(tokens))


class ObjectHead(nn.Module):
    """Gives each token a box, and the logit of that box's overlap with an object."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(len(LAYERS) * width))
        self.register_buffer("deviation", torch.ones(len(LAYERS) * width))
        self.project = nn.Linear(len(LAYERS) * width, _WIDTH)
        self.positions = nn.Parameter(torch.zeros(SIDE**2, _WIDTH))
        mixers = (_Convolution(), _Convolution(), _Attention(), _Convolution(), _Convolution())
        self.blocks = nn.Sequential(*map(_Block, mixers), nn.LayerNorm(_WIDTH))
        self.outputs = nn.Linear(_WIDTH, 5)

    def standardise(self, layers: Tensor) -> Tensor:
        """Return the head's input, from the tokens of the `LAYERS`: images × tokens × layers × width."""
        return (functional.layer_norm(layers, layers.shape[-1:]).flatten(2) - self.mean) / self.deviation

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Return the boxes (images × tokens × left, top, right, bottom) and the logits, from standardised tokens."""
        projected = self.project(inputs)
        outputs = self.outputs(self.blocks(projected + self.positions.to(projected.dtype))).float()
        # An edge may lie up to half a token on the wrong side, as a small object need not cover a token's centre.
        reach, centres = (outputs[..., :4].clamp_max(3).exp() * 2 - 0.5) / SIDE, token_centres(outputs)
        starts = centres - reach[..., :2]
        return torch.cat([starts, torch.maximum(centres + reach[..., 2:], starts + 0.005)], 2), outputs[..., 4] - 2
