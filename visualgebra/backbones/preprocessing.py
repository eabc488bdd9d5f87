"""How an image file becomes a network's input."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from visualgebra.backbones.decoding import open_image, read_pixels
from visualgebra.errors import BackboneError

if TYPE_CHECKING:
    import torch
    from PIL.Image import Image

OWN, OWN_WITH_TEXT = "its own preprocessing", "its own preprocessing and tokenizer"
_UPRIGHT = "Turn the photo upright, as its EXIF data says, and convert it to sRGB."
Triple = tuple[float, float, float]
IMAGENET_MEAN: Triple = (0.485, 0.456, 0.406)
IMAGENET_STD: Triple = (0.229, 0.224, 0.225)


@dataclass(frozen=True)
class Preprocessing:
    size: tuple[int, int] = (224, 224)
    mean: Triple = IMAGENET_MEAN
    std: Triple = IMAGENET_STD

    def __str__(self) -> str:
        return f"{self.size[0]}x{self.size[1]} bicubic, mean {self.mean}, std {self.std}"

    @property
    def resizing(self) -> str:
        """What `read` does to a photo, in words."""
        return (
            f"{_UPRIGHT} Resize all of it, with no crop, to a width of {self.size[0]} and a height of {self.size[1]}, "
            "by Pillow's bicubic filter."
        )

    def read(self, image: Path | Image) -> np.ndarray:
        return read_pixels(image, self.size)

    def colour_map(self) -> tuple[torch.Tensor, torch.Tensor]:
        """Return the matrix and the offset that take a colour, from 0 to 1, to the network's input.

        They are read off four plain pictures, which works for a hub model's own processor too.
        """
        import torch
        from PIL import Image

        plain = [self.read(Image.new("RGB", self.size, colour)) for colour in ("black", "red", "lime", "blue")]
        colours = self(torch.from_numpy(np.stack(plain)))[:, :, self.size[1] // 2, self.size[0] // 2]
        return (colours[1:] - colours[0]).T.contiguous(), colours[0].clone()

    def __call__(self, pixels: torch.Tensor) -> torch.Tensor:
        """Bytes (n × height × width × 3) to a network's input, which stays channels-last in memory."""
        import torch

        mean, std = torch.tensor([self.mean, self.std], device=pixels.device) * 255
        return pixels.float().sub_(mean).div_(std).permute(0, 3, 1, 2)


@dataclass(frozen=True)
class Processor(Preprocessing):
    """A hub model's own image processor, which resizes, crops and normalises."""

    processor: Any = None

    def __str__(self) -> str:
        return OWN

    @property
    def resizing(self) -> str:
        settings = " ".join(self.processor.to_json_string().split())
        return f"{_UPRIGHT} Resize and crop it as this transformers processor does, but do not normalise: {settings}."

    def read(self, image: Path | Image) -> np.ndarray:
        return self.processor(open_image(image, (1024, 1024)), return_tensors="pt")["pixel_values"][0].numpy()

    def __call__(self, pixels: torch.Tensor) -> torch.Tensor:
        return pixels


def load_processor(name: Path) -> Processor:
    from PIL import Image

    from visualgebra.backbones.networks import load

    processor = load(name, "AutoImageProcessor")
    wide, tall = (processor(Image.new("RGB", size))["pixel_values"][0].shape for size in ((64, 48), (48, 96)))
    if wide != tall or len(wide) != 3:
        raise BackboneError(f"{name} does not bring all images to one size: wrap it as Backbone(module, size=...)")
    return Processor((wide[2], wide[1]), processor=processor)
