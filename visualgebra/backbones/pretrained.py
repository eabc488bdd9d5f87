"""Backbones whose weights are files: the named ones, and any timm or transformers model."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

import numpy as np

from visualgebra.backbones.base import Backbone, width_of
from visualgebra.backbones.fingerprint import Fingerprint
from visualgebra.backbones.hub import damaged, download, downloaded
from visualgebra.backbones.named import NAMED
from visualgebra.backbones.preprocessing import OWN, OWN_WITH_TEXT, Preprocessing, load_processor
from visualgebra.storage import store
from visualgebra.storage.cache import cache_folder, recall, remember
from visualgebra.storage.checksums import digest, file_digest

if TYPE_CHECKING:
    import torch


def _load(class_name: str, folder: Path) -> Any:
    from safetensors import SafetensorError

    try:
        return resolve_name(f"visualgebra.backbones.{class_name}")(folder)
    except (SafetensorError, OSError, RuntimeError) as error:  # the last is sentencepiece's
        raise damaged(folder, error) from None


class Pretrained(Backbone):
    """A named backbone, or a tuned copy of one. Nothing is loaded until an image needs embedding."""

    _half_precision = True
    region_columns = ("regions", "boxes", "objectness", "colours")

    def __init__(self, name: str) -> None:
        self._base, self._named, self.preprocessing = name, NAMED[name], NAMED[name].preprocessing
        self.fingerprint = Fingerprint(name, self._named.width, self._named.revision, str(self.preprocessing))
        self.has_regions, self._int8 = self._named.regions, self._named.int8

    def files(self) -> Path:
        return download(self._named.repository, self._named.revision)

    def _untuned(self) -> torch.nn.Module:
        return _load(self._named.network, self.files())

    def network(self) -> torch.nn.Module:
        from safetensors.torch import load_file

        network = self._untuned()
        if self.folder is not None:
            stored = store.read(self.folder, "backbone", lambda _, files: load_file(files["network.safetensors"]))
            rename = getattr(network, "stored_name", str)
            network.load_state_dict({key: stored[rename(key)] for key in network.state_dict()})
        return network.eval()

    def region_network(self, network: torch.nn.Module) -> torch.nn.Module:
        from visualgebra.backbones.regions import ObjectFinder

        return ObjectFinder(network)

    def text_tower(self) -> Callable[[Sequence[str]], np.ndarray]:
        if self._named.text is None:
            return super().text_tower()
        return _load(self._named.text, downloaded(self._named.repository, self._named.revision))


class HubBackbone(Pretrained):
    """A timm or transformers model in a folder or on the hub, where it stays at the revision that was first used."""

    _half_precision = False

    def __init__(self, name: str, revision: str | None) -> None:
        self._name, self._local = name, Path(name).is_absolute()
        weights = sorted(Path(name).glob("*.safetensors")) + sorted(Path(name).glob("*.json")) if self._local else []
        self._revision = digest(*map(file_digest, weights)) if self._local else revision
        remembered = cache_folder() / "backbones" / digest(name, self._revision)
        if kept := recall(remembered):
            self.fingerprint = Fingerprint(**json.loads(kept))
        else:
            self.fingerprint = self._examine()
            remember(remembered, json.dumps(asdict(self.fingerprint)).encode())
        self._revision = self.fingerprint.weights
        self._base = name if self._local else f"{name}@{self._revision}"

    def _examine(self) -> Fingerprint:
        import torch

        folder = self.files()
        self._revision = self._revision if self._local else folder.name
        network = self._untuned()
        text = network.has_text and (folder / "tokenizer_config.json").exists()
        width = width_of(network, torch.zeros(1, 3, *self.preprocessing.size[::-1]))
        return Fingerprint(self._name, width, self._revision, OWN_WITH_TEXT if text else OWN)

    @cached_property
    def preprocessing(self) -> Preprocessing:  # type: ignore[override]
        return load_processor(self.files())

    def files(self) -> Path:
        return Path(self._name) if self._local else download(self._name, self._revision)

    def _untuned(self) -> torch.nn.Module:
        from visualgebra.backbones.networks import ImageEncoder, load

        return ImageEncoder(load(self.files()))

    def text_tower(self) -> Callable[[Sequence[str]], np.ndarray]:
        from visualgebra.backbones.networks import TextTower

        return TextTower(self.files())
