"""Backbones: what turns pixels into embeddings, and the fingerprint that says which one did."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from visualgebra.errors import BackboneError
from visualgebra.storage import store
from visualgebra.storage.atomic import rows_writer, write_atomically
from visualgebra.storage.cache import cache_folder
from visualgebra.storage.checksums import digest

if TYPE_CHECKING:
    import torch

DEFAULT = "dinov2-small"
TEXT_BACKBONE = "siglip"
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
        return self == resolve(TEXT_BACKBONE).fingerprint

    def require(self, other: Fingerprint, *, ours: str, theirs: str) -> None:
        """Refuse embeddings from another backbone. Unnamed ones cannot be told apart beyond their width."""
        unnamed = self.name is None or other.name is None
        if self.width != other.width or (self != other and not unnamed):
            raise BackboneError(f"{ours} comes from {self}, but {theirs} from {other}: use the same backbone for both")


@dataclass(frozen=True)
class Preprocessing:
    size: tuple[int, int] = (224, 224)
    mean: Triple = _IMAGENET_MEAN
    std: Triple = _IMAGENET_STD

    def __str__(self) -> str:
        return f"{self.size[0]}x{self.size[1]} bicubic, mean {self.mean}, std {self.std}"

    def __call__(self, pixels: torch.Tensor) -> torch.Tensor:
        """Bytes (n × height × width × 3) to a network's input, which stays channels-last in memory."""
        import torch

        mean, std = torch.tensor([self.mean, self.std], device=pixels.device) * 255
        return pixels.float().sub_(mean).div_(std).permute(0, 3, 1, 2)


@dataclass(frozen=True)
class _Named:
    repository: str
    revision: str
    network: str
    width: int
    preprocessing: Preprocessing


NAMED = {
    "dinov2-small": _Named(
        "facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056", "Dinov2", 768, Preprocessing()
    ),
    "resnet18": _Named(
        "timm/resnet18.a1_in1k", "491b427b45c94c7fb0e78b5474cc919aff584bbf", "Resnet18", 512, Preprocessing()
    ),
    "siglip": _Named(
        "google/siglip-base-patch16-224",
        "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
        "Siglip",
        768,
        Preprocessing(mean=(0.5, 0.5, 0.5), std=(0.5, 0.5, 0.5)),
    ),
}


class Backbone:
    """Any torch module from a batch of images (n × 3 × height × width) to vectors, with its preprocessing.

    `Index.build` wraps a bare module with these defaults. The module is copied, never changed.
    """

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

        self._module = copy.deepcopy(module).cpu().eval()
        self._base: str | None = None  # the named backbone whose architecture this is
        self.folder: Path | None = None  # where tuned weights are stored
        self.preprocessing = Preprocessing(size, mean, std)
        try:
            with torch.no_grad():
                width = self._module(torch.zeros(2, 3, size[1], size[0])).flatten(1).shape[1]
        except (RuntimeError, TypeError, AttributeError, IndexError) as error:
            raise BackboneError(
                f"a backbone must map n × 3 × {size[1]} × {size[0]} images to one tensor of n vectors: {error}"
            ) from error
        self.fingerprint = Fingerprint(
            name or type(module).__name__, width, _weights_digest(self._module), str(self.preprocessing)
        )

    def __repr__(self) -> str:
        return f"Backbone({self.fingerprint})"

    def network(self) -> torch.nn.Module:
        """A new float32 copy of the network."""
        return copy.deepcopy(self._module)

    def embedder(self, device: str | torch.device | None = None) -> Callable[[np.ndarray], np.ndarray]:
        """A function from a batch of bytes (n × height × width × 3) to float32 vectors."""
        import torch

        from visualgebra.backbones.devices import choose_device, fast_precision
        from visualgebra.backbones.networks import fuse_batch_norms

        target = choose_device(device)
        network = self.network().eval()
        # Only the named architectures are known to keep their accuracy in half precision.
        dtype, layout = torch.float32, torch.contiguous_format
        if self._base is not None:
            fuse_batch_norms(network)
            dtype, layout = fast_precision(target), torch.channels_last
        network.to(target, dtype, memory_format=layout)  # type: ignore[call-overload]

        @torch.inference_mode()
        def embed(pixels: np.ndarray) -> np.ndarray:
            batch = self.preprocessing(torch.from_numpy(pixels).to(target))
            return network(batch.to(dtype).contiguous(memory_format=layout)).flatten(1).float().cpu().numpy()

        return embed

    def require_storable(self) -> None:
        if self._base is None:
            raise BackboneError("only a named backbone can be stored: save your own module's network() with torch")

    def tuned(self, network: torch.nn.Module, folder: Path | None) -> Backbone:
        """This backbone with new weights and a fingerprint of its own, stored in `folder` if one is given."""
        from safetensors.torch import save

        name = f"{(self.fingerprint.name or '').removesuffix('-tuned')}-tuned"
        result = Backbone(network, name=name, **asdict(self.preprocessing))
        if folder is None:
            result._base = self._base
            return result
        self.require_storable()
        weights = save({key: value.contiguous() for key, value in result._module.state_dict().items()})
        meta = {"base": self._base, "fingerprint": asdict(result.fingerprint)}
        with store.writing(folder, "backbone"):
            store.publish(folder, "backbone", meta, {"network.safetensors": lambda file: file.write(weights)})
        return resolve(folder)


class _Pretrained(Backbone):
    """A named backbone, or a tuned copy of one. Nothing is loaded until an image needs embedding."""

    def __init__(self, name: str, folder: Path | None = None) -> None:
        named = NAMED[name]
        self._base, self.folder, self.preprocessing = name, folder, named.preprocessing
        self.fingerprint = Fingerprint(name, named.width, named.revision, str(named.preprocessing))

    def network(self) -> torch.nn.Module:
        from safetensors.torch import load_file

        from visualgebra.backbones import networks

        named = NAMED[str(self._base)]
        network = getattr(networks, named.network)(networks.download(named.repository, named.revision))
        if self.folder is not None:
            network.load_state_dict(
                store.read(self.folder, "backbone", lambda _, files: load_file(files["network.safetensors"]))
            )
        return network.eval()


BackboneLike: TypeAlias = "str | Path | Backbone | torch.nn.Module"


def resolve(backbone: BackboneLike) -> Backbone:
    """A backbone from its name, the folder of a tuned one, or a torch module."""
    if isinstance(backbone, Backbone):
        return backbone
    if not isinstance(backbone, str | Path):
        return Backbone(backbone)
    if backbone in NAMED:
        return _Pretrained(str(backbone))
    if not store.holds(Path(backbone), "backbone"):
        raise BackboneError(f"unknown backbone {str(backbone)!r}: use {', '.join(NAMED)}, or the folder of a tuned one")
    manifest = store.read_manifest(Path(backbone), "backbone")
    tuned = _Pretrained(manifest["base"], Path(backbone).resolve())
    tuned.fingerprint = Fingerprint(**manifest["fingerprint"])
    return tuned


def find(fingerprint: Fingerprint) -> Backbone | None:
    """The backbone that made these embeddings, or None where its fingerprint does not say where it is."""
    return resolve(str(fingerprint.name)) if fingerprint.name in NAMED else None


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


def _weights_digest(module: torch.nn.Module) -> str:
    state: dict[str, Any] = module.state_dict()
    return digest(repr(module), *(state[key].detach().float().numpy() for key in sorted(state)))


@cache
def _text_tower() -> Callable[[Sequence[str]], np.ndarray]:
    from visualgebra.backbones import networks

    named = NAMED[TEXT_BACKBONE]
    return networks.SiglipText(networks.download(named.repository, named.revision))


def embed_text(texts: Sequence[str]) -> np.ndarray:
    """Unit text vectors in `siglip`'s space. Each is cached on disk, as the tower takes seconds to load."""
    folder = cache_folder() / "text" / NAMED[TEXT_BACKBONE].revision
    paths = {text: folder / f"{digest(text)}.npy" for text in texts}
    vectors = {}
    for text, path in paths.items():
        try:
            vectors[text] = np.load(path)
        except (OSError, ValueError, EOFError):
            continue
    if missing := [text for text in paths if text not in vectors]:
        for text, vector in zip(missing, _text_tower()(missing), strict=True):
            vectors[text] = vector
            try:
                folder.mkdir(parents=True, exist_ok=True)
                writer = rows_writer([vector], vector.shape, np.float32)
                write_atomically(paths[text], writer, durable=False)
            except OSError:  # the cache only saves time
                continue
    return np.stack([vectors[text] for text in texts])
