"""SigLIP: whole images, their regions and text, as unit vectors in one space."""

import string
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import safe_open
from torch import Tensor, nn
from torch.nn import functional

from visualgebra.backbones.int8 import Layer
from visualgebra.backbones.networks import load

_HEADS, _LAYERS, _LENGTH, _EPSILON = 12, 12, 64, 1e-6


class Siglip(nn.Module):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.model = load(folder, "SiglipVisionModel")

    def forward(self, pixels: Tensor) -> Tensor:
        return functional.normalize(self.model(pixel_values=pixels).pooler_output.float(), dim=1)

    def tokens(self, pixels: Tensor, layers: Sequence[int]) -> Tensor:
        """Return the tokens after some `layers`, which count from 1: n × tokens × layers × width."""
        outputs = [self.model.embeddings(pixels)]
        for layer in self.model.encoder.layers:
            outputs.append(layer(outputs[-1], None))
        return torch.stack([outputs[number] for number in layers], 2)

    def pool(self, tokens: Tensor, weights: Tensor) -> Tensor:
        """Return the whole image's vector from the last `tokens`, and then one for each row of `weights` on them.

        Those weights (n × regions × tokens) take the place of the pooling head's attention.
        """
        head, tokens = self.model.head, self.model.post_layernorm(tokens)
        matrices, biases = head.attention.in_proj_weight.chunk(3), head.attention.in_proj_bias.chunk(3)
        query, keys, values = (
            functional.linear(source, matrix, bias).unflatten(-1, (head.attention.num_heads, -1))
            for source, matrix, bias in zip((head.probe, tokens, tokens), matrices, biases, strict=True)
        )
        scores = (query * keys).sum(-1, keepdim=True) * keys.shape[-1] ** -0.5  # n × tokens × heads × 1
        whole = (scores.softmax(1) * values).sum(1, keepdim=True).flatten(2)
        pooled = head.attention.out_proj(torch.cat([whole, weights.to(values.dtype) @ values.flatten(2)], 1))
        return functional.normalize((pooled + head.mlp(head.layernorm(pooled))).to(weights.dtype), dim=2)

    def layers(self) -> tuple[nn.ModuleList, list[Layer]]:
        def parts(layer: Any) -> Layer:
            attention = layer.self_attn
            first = (layer.layer_norm1, attention.q_proj, attention.k_proj, attention.v_proj, attention.out_proj)
            return Layer(*first, layer.layer_norm2, layer.mlp.fc1, layer.mlp.fc2, attention.num_heads, "tanh")

        return self.model.encoder.layers, [parts(layer) for layer in self.model.encoder.layers]


class SiglipText:
    """The text tower, run straight from the mapped weights.

    A command that meets one new word would otherwise spend most of its time importing transformers.
    """

    tokenizer_file, padding = "spiece.model", 1

    def __init__(self, folder: Path) -> None:
        from sentencepiece import SentencePieceProcessor

        self.pieces = SentencePieceProcessor(model_proto=(folder / self.tokenizer_file).read_bytes())
        self.weights = safe_open(folder / "model.safetensors", "pt")

    def tidy(self, text: str) -> str:
        """Text as the model saw it in training."""
        return " ".join(text.lower().translate(str.maketrans("", "", string.punctuation)).split())

    def tokens(self, text: str) -> list[int]:
        tokens = [*self.pieces.encode(self.tidy(text))[: _LENGTH - 1], self.pieces.eos_id()]
        return tokens + [self.padding] * (_LENGTH - len(tokens))

    def _weight(self, name: str) -> Tensor:
        return self.weights.get_tensor(f"text_model.{name}")

    def _linear(self, name: str, x: Tensor) -> Tensor:
        return functional.linear(x, self._weight(f"{name}.weight"), self._weight(f"{name}.bias"))

    def _norm(self, name: str, x: Tensor) -> Tensor:
        weight, bias = self._weight(f"{name}.weight"), self._weight(f"{name}.bias")
        return functional.layer_norm(x, weight.shape, weight, bias, _EPSILON)

    @torch.inference_mode()
    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        x = self._weight("embeddings.token_embedding.weight")[torch.tensor([self.tokens(text) for text in texts])]
        x += self._weight("embeddings.position_embedding.weight")
        for number in range(_LAYERS):
            layer = f"encoder.layers.{number}"
            normed = self._norm(f"{layer}.layer_norm1", x)
            kept = slice(-1 if number == _LAYERS - 1 else 0, None)  # the head reads the last position alone
            query, keys, values = (
                self._linear(f"{layer}.self_attn.{name}_proj", source).unflatten(2, (_HEADS, -1)).transpose(1, 2)
                for name, source in (("q", normed[:, kept]), ("k", normed), ("v", normed))
            )
            attended = functional.scaled_dot_product_attention(query, keys, values).transpose(1, 2).flatten(2)
            x = x[:, kept] + self._linear(f"{layer}.self_attn.out_proj", attended)
            hidden = self._linear(f"{layer}.mlp.fc1", self._norm(f"{layer}.layer_norm2", x))
            x += self._linear(f"{layer}.mlp.fc2", functional.gelu(hidden, approximate="tanh"))
        return functional.normalize(self._linear("head", self._norm("final_layer_norm", x[:, -1]))).numpy()


class Siglip2Text(SiglipText):
    """The same tower, with Gemma's tokenizer, which keeps punctuation."""

    tokenizer_file, padding = "tokenizer.model", 0

    def tidy(self, text: str) -> str:
        return text.lower()
