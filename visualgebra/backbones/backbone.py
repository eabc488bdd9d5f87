"""Backbones: what turns pixels into embeddings, and the fingerprint that says which one did."""

from __future__ import annotations

import copy
import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from visualgebra.backbones.hub import download
from visualgebra.backbones.images import open_image, read_pixels
from visualgebra.errors import BackboneError
from visualgebra.storage import store
from visualgebra.storage.atomic import json_writer, write_atomically
from visualgebra.storage.cache import cache_folder
from visualgebra.storage.checksums import digest, file_digest

if TYPE_CHECKING:
    import torch

DEFAULT = "dinov2-small"
TEXT_BACKBONE = "siglip"
_OWN, _OWN_WITH_TEXT = "its own preprocessing", "its own preprocessing and tokenizer"
Triple = tuple[float, float, float]
_IMAGENET_MEAN: Triple = (0.485, 0.456, 0.406)
_IMAGENET_STD: Triple = (0.229, 0.224, 0.225)


@dataclass(frozen=True)
class Fingerprint:
    """Embeddings are comparable when their fingerprints are equal. Unnamed ones have only a width."""

    name: str | None
    width: int
    weights: str | None = None
    preprocessing: str | None = None

    def __str__(self) -> str:
        if self.name is None:
            return f"unnamed embeddings of width {self.width}"
        details = [f"width {self.width}", self.weights and f"weights {self.weights[:8]}", self.preprocessing]
        return f"{self.name} ({', '.join(filter(None, details))})"

    @property
    def reads_text(self) -> bool:
        named = NAMED.get(self.name or "")
        return self.preprocessing == _OWN_WITH_TEXT or (named is not None and named.text and self.weights is not None)

    def matches(self, other: Fingerprint) -> bool:
        """Unnamed embeddings are told apart by width alone, and a module stored with no trace by its weights."""
        if self.width != other.width or self.name is None or other.name is None:
            return self.width == other.width
        if self.weights is None or other.weights is None:
            return self == other
        shorter, longer = sorted((self.weights, other.weights), key=len)
        return self.preprocessing == other.preprocessing and shorter in (longer, longer.partition("+")[0])

    def require(self, other: Fingerprint, *, ours: str, theirs: str) -> None:
        if not self.matches(other):
            raise BackboneError(f"{ours} comes from {self}, but {theirs} from {other}: use the same backbone for both")


@dataclass(frozen=True)
class Preprocessing:
    size: tuple[int, int] = (224, 224)
    mean: Triple = _IMAGENET_MEAN
    std: Triple = _IMAGENET_STD

    def __str__(self) -> str:
        return f"{self.size[0]}x{self.size[1]} bicubic, mean {self.mean}, std {self.std}"

    def read(self, path: Path) -> np.ndarray:
        return read_pixels(path, self.size)

    def __call__(self, pixels: torch.Tensor) -> torch.Tensor:
        """Bytes (n × height × width × 3) to a network's input, which stays channels-last in memory."""
        import torch

        mean, std = torch.tensor([self.mean, self.std], device=pixels.device) * 255
        return pixels.float().sub_(mean).div_(std).permute(0, 3, 1, 2)


@dataclass(frozen=True)
class _Processor(Preprocessing):
    """A hub model's own image processor, which resizes, crops and normalises."""

    processor: Any = None

    def __str__(self) -> str:
        return _OWN

    def read(self, path: Path) -> np.ndarray:
        return self.processor(open_image(path, (1024, 1024)), return_tensors="pt")["pixel_values"][0].numpy()

    def __call__(self, pixels: torch.Tensor) -> torch.Tensor:
        return pixels


class _Named(NamedTuple):
    repository: str
    revision: str
    network: str  # a class in networks.py
    width: int
    preprocessing: Preprocessing = Preprocessing()
    text: bool = False


_CENTRED = Preprocessing(mean=(0.5, 0.5, 0.5), std=(0.5, 0.5, 0.5))
NAMED = {
    "dinov2-small": _Named("facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056", "Dinov2", 768),
    "resnet18": _Named("timm/resnet18.a1_in1k", "491b427b45c94c7fb0e78b5474cc919aff584bbf", "Resnet18", 512),
    "siglip": _Named(
        "google/siglip-base-patch16-224", "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed", "Siglip", 768, _CENTRED, True
    ),
}


class Backbone:
    """Any torch module from a batch of images (n × 3 × height × width) to vectors, with its preprocessing.

    `Index.build` wraps a bare module with these defaults. The module is copied, never changed.
    """

    _base: str | None = None  # what `resolve` takes for the pretrained model that this is, or was tuned from
    _half_precision = False  # only the named architectures are known to keep their accuracy in it
    folder: Path | None = None  # where tuned weights are stored

    def __init__(
        self,
        module: torch.nn.Module,
        *,
        name: str | None = None,
        size: tuple[int, int] = (224, 224),
        mean: Triple = _IMAGENET_MEAN,
        std: Triple = _IMAGENET_STD,
    ) -> None:
        import torch

        from visualgebra.backbones.networks import Pooled
        from visualgebra.backbones.tracing import Trace

        self._module = copy.deepcopy(Pooled(module) if _is_transformers(module) else module).cpu().eval()
        self.preprocessing = Preprocessing(size, mean, std)
        with Trace() as trace:
            width = _width(self._module, torch.zeros(2, 3, size[1], size[0]))
        weights = trace.checksum(self._module)
        self.fingerprint = Fingerprint(name or type(module).__name__, width, weights, str(self.preprocessing))

    def __repr__(self) -> str:
        return f"Backbone({self.fingerprint})"

    def network(self) -> torch.nn.Module:
        """A new float32 copy of the network."""
        return copy.deepcopy(self._module)

    def text_tower(self) -> Callable[[Sequence[str]], np.ndarray]:
        raise BackboneError(f"{self.fingerprint} reads no text")

    def embedder(self, device: str | torch.device | None = None) -> Callable[[np.ndarray], np.ndarray]:
        """A function from a batch of images, as `preprocessing.read` gives them, to float32 vectors."""
        import torch

        from visualgebra.backbones.devices import choose_device, fast_precision

        target = choose_device(device)
        network = self.network().eval()
        dtype, layout = torch.float32, torch.contiguous_format
        if self._half_precision:
            getattr(network, "fuse", lambda: None)()
            dtype, layout = fast_precision(target), torch.channels_last
        network.to(target, dtype, memory_format=layout)  # type: ignore[call-overload]

        @torch.inference_mode()
        def embed(pixels: np.ndarray) -> np.ndarray:
            batch = self.preprocessing(torch.from_numpy(pixels).to(target))
            return network(batch.to(dtype).contiguous(memory_format=layout)).flatten(1).float().cpu().numpy()

        return embed

    def require_storable(self) -> None:
        if self._base is None:
            raise BackboneError("only a pretrained backbone can be stored: save your own module's network() with torch")

    def tuned(self, network: torch.nn.Module, folder: Path | None) -> Backbone:
        """This backbone with new weights and a fingerprint of its own, stored in `folder` if one is given."""
        from safetensors.torch import save

        name = f"{(self.fingerprint.name or '').removesuffix('-tuned')}-tuned"
        result = Backbone(network, name=name, size=self.preprocessing.size)
        result._base, result._half_precision = self._base, self._half_precision
        result.preprocessing = self.preprocessing
        result.fingerprint = replace(result.fingerprint, preprocessing=str(self.preprocessing))
        if folder is None:
            return result
        self.require_storable()
        rename = getattr(network, "stored_name", str)
        weights = save({rename(key): value.contiguous() for key, value in result._module.state_dict().items()})
        meta = {"base": self._base, "fingerprint": asdict(result.fingerprint)}
        with store.writing(folder, "backbone"):
            store.publish(folder, "backbone", meta, {"network.safetensors": lambda file: file.write(weights)})
        return resolve(folder)


class _Pretrained(Backbone):
    """A named backbone, or a tuned copy of one. Nothing is loaded until an image needs embedding."""

    _half_precision = True

    def __init__(self, name: str) -> None:
        self._base, self._named, self.preprocessing = name, NAMED[name], NAMED[name].preprocessing
        self.fingerprint = Fingerprint(name, self._named.width, self._named.revision, str(self.preprocessing))

    def files(self) -> Path:
        return download(self._named.repository, self._named.revision)

    def _untuned(self) -> torch.nn.Module:
        from visualgebra.backbones import networks

        return getattr(networks, self._named.network)(self.files())

    def network(self) -> torch.nn.Module:
        from safetensors.torch import load_file

        network = self._untuned()
        if self.folder is not None:
            stored = store.read(self.folder, "backbone", lambda _, files: load_file(files["network.safetensors"]))
            rename = getattr(network, "stored_name", str)
            network.load_state_dict({key: stored[rename(key)] for key in network.state_dict()})
        return network.eval()

    def text_tower(self) -> Callable[[Sequence[str]], np.ndarray]:
        from visualgebra.backbones.networks import TextTower

        return TextTower(self.files())


class _Published(_Pretrained):
    """A timm or transformers model in a folder or on the hub, where it stays at the revision that was first used."""

    _half_precision = False

    def __init__(self, name: str, revision: str | None) -> None:
        self._name, self._local = name, Path(name).is_absolute()
        weights = sorted(Path(name).glob("*.safetensors")) + sorted(Path(name).glob("*.json")) if self._local else []
        self._revision = digest(*map(file_digest, weights)) if self._local else revision
        remembered = cache_folder() / "backbones" / f"{digest(name, self._revision)}.json"
        try:
            self.fingerprint = Fingerprint(**json.loads(remembered.read_bytes()))
        except (OSError, ValueError, TypeError):
            self.fingerprint = self._examine()
            with suppress(OSError):  # the cache only saves time
                remembered.parent.mkdir(parents=True, exist_ok=True)
                write_atomically(remembered, json_writer(asdict(self.fingerprint)), durable=False)
        self._revision = self.fingerprint.weights
        self._base = name if self._local else f"{name}@{self._revision}"

    def _examine(self) -> Fingerprint:
        import torch

        folder = self.files()
        self._revision = self._revision if self._local else folder.name
        network = self._untuned()
        text = network.has_text and (folder / "tokenizer_config.json").exists()
        width = _width(network, torch.zeros(1, 3, *self.preprocessing.size[::-1]))
        return Fingerprint(self._name, width, self._revision, _OWN_WITH_TEXT if text else _OWN)

    @cached_property
    def preprocessing(self) -> Preprocessing:  # type: ignore[override]
        return _processor(self.files())

    def files(self) -> Path:
        return Path(self._name) if self._local else download(self._name, self._revision)

    def _untuned(self) -> torch.nn.Module:
        from visualgebra.backbones.networks import Pooled, load

        return Pooled(load(self.files()))


def _processor(name: Path) -> _Processor:
    from PIL import Image

    from visualgebra.backbones.networks import load

    processor = load(name, "AutoImageProcessor")
    wide, tall = (processor(Image.new("RGB", size))["pixel_values"][0].shape for size in ((64, 48), (48, 96)))
    if wide != tall or len(wide) != 3:
        raise BackboneError(f"{name} does not bring all images to one size: wrap it as Backbone(module, size=...)")
    return _Processor((wide[2], wide[1]), processor=processor)


def _is_transformers(module: object) -> bool:
    return hasattr(module, "base_model_prefix")


def _width(module: torch.nn.Module, images: torch.Tensor) -> int:
    import torch

    try:
        with torch.no_grad():
            return int(module(images).flatten(1).shape[1])
    except (RuntimeError, TypeError, AttributeError, IndexError, ValueError) as error:
        shape = " × ".join(map(str, images.shape[1:]))
        raise BackboneError(f"a backbone must map n × {shape} images to one tensor of n vectors: {error}") from error


BackboneLike: TypeAlias = "str | Path | Backbone | torch.nn.Module"


def resolve(backbone: BackboneLike) -> Backbone:
    """A backbone from its name, its `owner/model[@revision]` on the hub, its folder, or a torch module."""
    if not isinstance(backbone, str | Path):
        return backbone if isinstance(backbone, Backbone) else _wrap(backbone)
    if backbone in NAMED:
        return _Pretrained(str(backbone))
    folder = Path(backbone).resolve()
    if store.holds(folder, "backbone"):
        manifest = store.read_manifest(folder, "backbone")
        tuned = resolve(manifest["base"])
        tuned.folder, tuned.fingerprint = folder, Fingerprint(**manifest["fingerprint"])
        return tuned
    if (folder / "config.json").is_file():
        return _Published(str(folder), None)
    if isinstance(backbone, str) and (hub := re.fullmatch(r"(\w[\w.-]*/[\w.-]+)(?:@(.+))?", backbone)):
        return _Published(hub[1], hub[2])
    raise BackboneError(
        f"unknown backbone {str(backbone)!r}: use {', '.join(NAMED)}, a hub model as owner/name, or a model's folder"
    )


def _wrap(module: Any) -> Backbone:
    """A transformers model takes the processor that was saved with it, or else the size that it was made for."""
    if not _is_transformers(module):
        return Backbone(module)
    own = None
    with suppress(BackboneError):
        own = _processor(module.name_or_path) if module.name_or_path else None
    if own is None:
        side = getattr(getattr(module.config, "vision_config", module.config), "image_size", 224)
        return Backbone(module, size=(side, side) if isinstance(side, int) else (side[1], side[0]))
    wrapped = Backbone(module, size=own.size)
    wrapped.preprocessing = own
    wrapped.fingerprint = replace(wrapped.fingerprint, preprocessing=f"processor {digest(repr(own.processor))[:8]}")
    return wrapped


def find(fingerprint: Fingerprint) -> Backbone | None:
    """The backbone that made these embeddings, or None where its fingerprint does not say where it is."""
    name = fingerprint.name or ""
    if name in NAMED or (Path(name).is_absolute() and Path(name, "config.json").is_file()):
        return found if (found := resolve(name)).fingerprint == fingerprint else None
    on_hub = fingerprint.preprocessing in (_OWN, _OWN_WITH_TEXT) and len(fingerprint.weights or "") == 40
    return _Published(name, fingerprint.weights) if on_hub else None


def fingerprint_of(backbone: BackboneLike | Fingerprint | None, width: int) -> Fingerprint:
    """The fingerprint of embeddings made elsewhere. A name that is not ours is kept as a label."""
    if isinstance(backbone, Fingerprint):
        return backbone
    if backbone is None or (
        isinstance(backbone, str) and backbone not in NAMED and not store.holds(Path(backbone), "backbone")
    ):
        return Fingerprint(backbone, width)
    known = resolve(backbone).fingerprint
    if known.width != width:
        raise BackboneError(f"wrong width: these embeddings have {width} values, {known.name}'s {known.width}")
    return known
