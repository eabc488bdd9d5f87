"""The pretrained networks behind the named backbones, each as a module from pixels to vectors."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from visualgebra.errors import BackboneError


def download(repository: str, revision: str) -> Path:
    """The folder of a pinned model, fetched on first use. There is no fall-back to random weights."""
    from huggingface_hub import snapshot_download

    patterns = ["*.json", "model.safetensors", "*.model"]
    failure: object = "its files are incomplete"
    for offline in (True, False):
        try:
            folder = Path(
                snapshot_download(repository, revision=revision, allow_patterns=patterns, local_files_only=offline)
            )
        except Exception as error:  # the hub client and its HTTP library share no base class
            failure = type(error).__name__
            continue
        if (folder / "model.safetensors").exists() and (folder / "config.json").exists():
            return folder
    raise BackboneError(
        f"cannot download the backbone {repository} from huggingface.co ({failure}). It is fetched once, on "
        "first use: connect to the network, or set HF_HOME to a cache that holds it"
    )


def _pretrained(class_name: str, folder: Path) -> Any:
    import transformers

    # Loading one tower of a two-tower model prints a long report of the weights that it left out.
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        model, report = getattr(transformers, class_name).from_pretrained(folder, output_loading_info=True)
    finally:
        transformers.logging.set_verbosity(verbosity)
    if report["missing_keys"]:
        raise BackboneError(f"the weights in {folder} are incomplete: delete that folder and run again")
    return model.eval()


class Dinov2(nn.Module):
    """The class token, then the mean of the patch tokens."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.model = _pretrained("Dinov2Model", folder)

    def forward(self, pixels: Tensor) -> Tensor:
        tokens = self.model(pixel_values=pixels).last_hidden_state.float()
        return torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], dim=1)


class Siglip(nn.Module):
    """Unit vectors, so that a dot product with a text vector is their cosine."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.model = _pretrained("SiglipVisionModel", folder)

    def forward(self, pixels: Tensor) -> Tensor:
        return nn.functional.normalize(self.model(pixel_values=pixels).pooler_output.float(), dim=1)


class SiglipText:
    """SigLIP's text tower: unit vectors in the space of `Siglip`."""

    def __init__(self, folder: Path) -> None:
        from transformers import AutoTokenizer

        self.model = _pretrained("SiglipTextModel", folder)
        self.tokenizer = AutoTokenizer.from_pretrained(folder)

    @torch.no_grad()
    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        # The model was trained on lower-case text padded to 64 tokens, and reads the last position.
        tokens = self.tokenizer(
            [text.lower() for text in texts], padding="max_length", max_length=64, truncation=True, return_tensors="pt"
        )["input_ids"]
        vectors = torch.cat([self.model(input_ids=batch).pooler_output for batch in tokens.split(32)])
        return nn.functional.normalize(vectors, dim=1).numpy()


class Resnet18(nn.Module):
    """torchvision's ResNet-18, pooled. It is built from transformers' identical blocks, which spares
    users a torchvision that must match their build of torch."""

    _RENAMES = (
        (r"^conv1\.", "embedder.embedder.convolution."),
        (r"^bn1\.", "embedder.embedder.normalization."),
        (r"\.conv1\.", ".layer.0.convolution."),
        (r"\.bn1\.", ".layer.0.normalization."),
        (r"\.conv2\.", ".layer.1.convolution."),
        (r"\.bn2\.", ".layer.1.normalization."),
        (r"\.downsample\.0\.", ".shortcut.convolution."),
        (r"\.downsample\.1\.", ".shortcut.normalization."),
        *((rf"^layer{stage + 1}\.", f"encoder.stages.{stage}.layers.") for stage in range(4)),
    )

    def __init__(self, folder: Path) -> None:
        from transformers import ResNetConfig, ResNetModel

        super().__init__()
        self.model = ResNetModel(
            ResNetConfig(layer_type="basic", depths=[2, 2, 2, 2], hidden_sizes=[64, 128, 256, 512])
        )
        weights = {}
        for key, value in load_file(folder / "model.safetensors").items():
            for pattern, replacement in self._RENAMES:
                key = re.sub(pattern, replacement, key)
            if not key.startswith("fc."):
                weights[key] = value
        self.model.load_state_dict(weights)

    def forward(self, pixels: Tensor) -> Tensor:
        return self.model(pixel_values=pixels).last_hidden_state.float().mean((2, 3))


def fuse_batch_norms(network: nn.Module) -> None:
    """Fold each batch norm of a `Resnet18` into its convolution, for inference."""
    for block in list(network.modules()):
        convolution, norm = getattr(block, "convolution", None), getattr(block, "normalization", None)
        if isinstance(convolution, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
            block.convolution = nn.utils.fuse_conv_bn_eval(convolution, norm)
            block.normalization = nn.Identity()
