"""What every backbone offers, and the backbone that is your own torch module."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from visualgebra.backbones.fingerprint import Fingerprint
from visualgebra.backbones.preprocessing import IMAGENET_MEAN, IMAGENET_STD, Preprocessing, Triple
from visualgebra.errors import BackboneError
from visualgebra.storage import store

if TYPE_CHECKING:
    import torch


class Backbone:
    """Any torch module from a batch of images (n × 3 × height × width) to vectors, with its preprocessing.

    `Index.build` wraps a bare module with these defaults. The module is copied, never changed.

    module: the network. A transformers model is taken without its classifier.
    name: what messages call it; by default, the module's class.
    size: the width and height to which each image is resized, with no crop.
    mean, std: what is subtracted from red, green and blue (from 0 to 1), and what they are then divided by.

    >>> import torch
    >>> Backbone(torch.nn.AdaptiveAvgPool2d(2), name="colours", size=(32, 32)).fingerprint.width
    12
    """

    _base: str | None = None  # what `resolve` takes for the pretrained model that this is, or was tuned from
    _half_precision = False  # only the named architectures are known to keep their accuracy in it
    _int8 = False
    has_regions = False  # a user's module has if its `with_regions` gives n × (the whole, then 49 cells) × width
    region_columns: tuple[str, ...] = ("regions",)  # what an index stores beside `vectors`, if it keeps regions
    folder: Path | None = None  # where tuned weights are stored

    def __init__(
        self,
        module: torch.nn.Module,
        *,
        name: str | None = None,
        size: tuple[int, int] = (224, 224),
        mean: Triple = IMAGENET_MEAN,
        std: Triple = IMAGENET_STD,
    ) -> None:
        import torch

        from visualgebra.backbones.networks import ImageEncoder
        from visualgebra.backbones.tracing import Trace

        self._module = copy.deepcopy(ImageEncoder(module) if is_transformers(module) else module).cpu().eval()
        self.preprocessing, self.has_regions = Preprocessing(size, mean, std), hasattr(module, "with_regions")
        with Trace() as trace:
            width = width_of(self._module, torch.zeros(2, 3, size[1], size[0]))
        weights = trace.checksum(self._module)
        self.fingerprint = Fingerprint(name or type(module).__name__, width, weights, str(self.preprocessing))

    def __repr__(self) -> str:
        return f"Backbone({self.fingerprint})"

    def network(self) -> torch.nn.Module:
        """A new float32 copy of the network, as a torch module."""
        return copy.deepcopy(self._module)

    def region_network(self, network: torch.nn.Module) -> torch.nn.Module:
        """Return a module round this backbone's `network`, which gives the `embeddings` and the `regions` by name.

        On `siglip2` it also gives each region's `boxes`, `objectness` and `colours`.

        >>> import torch
        >>> backbone = Backbone(torch.nn.AdaptiveAvgPool2d(1))
        >>> isinstance(backbone.region_network(backbone.network()), torch.nn.Module)
        True
        """
        from visualgebra.backbones.regions import Cells

        return Cells(network)

    def text_tower(self) -> Callable[[Sequence[str]], np.ndarray]:
        """A function from texts to unit vectors in the images' space, where `fingerprint.reads_text`."""
        raise BackboneError(f"{self.fingerprint} reads no text")

    def embedder(
        self, device: str | torch.device | None = None, *, regions: bool = False
    ) -> Callable[[np.ndarray], Any]:
        """A function from a batch of images, as `preprocessing.read` gives them, to float32 vectors.

        It runs on `device`. With `regions`, it gives what `region_network` does, as arrays by name.

        >>> import torch
        >>> embed = Backbone(torch.nn.AdaptiveAvgPool2d(1), size=(8, 8)).embedder("cpu")
        >>> embed(np.zeros((5, 8, 8, 3), np.uint8)).shape
        (5, 3)
        """
        from visualgebra.backbones import devices

        load, target = partial(self._embedder_on, regions=regions), devices.embedding_device(device)
        return load(target) if target.type == "cpu" else devices.CheckedEmbedder(load, target)

    def _embedder_on(
        self, target: torch.device, *, regions: bool, reference: bool = False
    ) -> Callable[[np.ndarray], Any]:
        """Load the network on a device, in the precision that is fastest there. A `reference` stays in float32."""
        import torch

        from visualgebra.backbones import devices, int8

        network: Any = self.network().eval()
        dtype, layout = torch.float32, torch.contiguous_format
        reduced = self._half_precision and not reference
        if reduced:
            getattr(network, "fuse", lambda: None)()
            dtype, layout = devices.fast_precision(target), torch.channels_last
        in_int8 = reduced and self.folder is None and int8.wanted(self._int8) and int8.suits(target, dtype)
        network.to(target, dtype, memory_format=layout)
        most = 4 if in_int8 and int8.quantise(network, self.preprocessing) else 128
        whole = self.region_network(network).to(target) if regions else network

        @torch.inference_mode()
        def embed(pixels: np.ndarray) -> Any:
            batch = self.preprocessing(torch.from_numpy(pixels).to(target)).to(dtype).contiguous(memory_format=layout)
            if regions:
                return {name: each.float().cpu().numpy() for name, each in whole(batch).items()}
            return whole(batch).flatten(1).float().cpu().numpy()

        batched = devices.in_batches_that_fit(embed, most)
        # Only the named architectures are known to be safe on several threads.
        return devices.split_among_threads(batched) if reduced and target.type == "cpu" else batched

    def require_storable(self) -> None:
        """Raise a `BackboneError` unless a tuned copy can be stored. Your own module cannot: no code is ever stored."""
        if self._base is None:
            raise BackboneError("only a pretrained backbone can be stored: save your own module's network() with torch")

    def tuned(self, network: torch.nn.Module, folder: Path | None) -> Backbone:
        """Return this backbone with the weights of `network` and its own fingerprint. Store it in any `folder`."""
        from safetensors.torch import save

        name = f"{(self.fingerprint.name or '').removesuffix('-tuned')}-tuned"
        result = Backbone(network, name=name, size=self.preprocessing.size)
        result._base, result._half_precision = self._base, self._half_precision
        result.preprocessing, result.has_regions = self.preprocessing, False
        result.fingerprint = replace(result.fingerprint, preprocessing=str(self.preprocessing))
        if folder is not None:
            self.require_storable()
            rename = getattr(network, "stored_name", str)
            weights = save({rename(key): value.contiguous() for key, value in result._module.state_dict().items()})
            meta = {"base": self._base, "fingerprint": asdict(result.fingerprint)}
            with store.writing(folder, "backbone"):
                store.publish(folder, "backbone", meta, {"network.safetensors": lambda file: file.write(weights)})
            result.folder = folder.resolve()
        return result


def is_transformers(module: object) -> bool:
    return hasattr(module, "base_model_prefix")


def width_of(module: torch.nn.Module, images: torch.Tensor) -> int:
    import torch

    try:
        with torch.no_grad():
            return int(module(images).flatten(1).shape[1])
    except (RuntimeError, TypeError, AttributeError, IndexError, ValueError) as error:
        shape = " × ".join(map(str, images.shape[1:]))
        raise BackboneError(f"a backbone must map n × {shape} images to one tensor of n vectors: {error}") from error
