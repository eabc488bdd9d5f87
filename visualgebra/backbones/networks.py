"""Pretrained networks, each as a module from pixels to vectors."""

import threading
from collections.abc import Sequence
from json import JSONDecodeError
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from visualgebra.backbones.hub import damaged
from visualgebra.backbones.int8 import Layer
from visualgebra.errors import BackboneError

_LOADING = threading.Lock()


def load(folder: Path, class_name: str | None = None) -> Any:
    """A transformers or timm model, or its processor, without printing. No code in the folder is ever run."""
    import transformers

    with _LOADING:
        verbosity = transformers.logging.get_verbosity()
        transformers.logging.set_verbosity_error()  # loading one tower of two lists every weight of the other
        hook = transformers.logging.set_tqdm_hook(lambda bar, given, named: bar(*given, **named | {"disable": True}))
        try:
            if class_name in ("AutoImageProcessor", "AutoTokenizer"):
                return getattr(transformers, class_name).from_pretrained(folder, trust_remote_code=False)
            config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
            (getattr(config, "model_args", None) or {}).pop("num_classes", None)  # timm's wrapper passes its own
            if hasattr(config, "mask_ratio"):
                config.mask_ratio = 0.0  # a masked autoencoder would hide random parts of each image
            # The class that was saved has a weight for every layer, so none is drawn at random.
            saved = getattr(transformers, class_name or (config.architectures or ["AutoModel"])[0])
            options = {"dtype": torch.float32, "use_safetensors": True, "trust_remote_code": False}
            config = None if class_name else config  # one tower picks out its own part
            model, report = saved.from_pretrained(folder, config=config, output_loading_info=True, **options)
        except (OSError, JSONDecodeError, UnicodeError, SafetensorError) as error:
            raise damaged(Path(folder), error) from None
        except (ValueError, AttributeError, ImportError, RuntimeError) as error:
            cause = "it needs code of its own, which is never run" if "trust_remote_code" in str(error) else error
            raise BackboneError(f"cannot load the model in {folder}: {str(cause).splitlines()[0]}") from None
        finally:
            transformers.logging.set_verbosity(verbosity)
            transformers.logging.set_tqdm_hook(hook)
    if report["missing_keys"]:
        raise BackboneError(f"the weights in {folder} are incomplete: {min(report['missing_keys'])} is missing")
    return model.eval()


class ImageEncoder(nn.Module):
    """Any transformers image model, less its classifier. Beside a text tower, its vectors have unit length."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.has_text = hasattr(model, "get_text_features")
        self.model = model if self.has_text or not hasattr(model.base_model, "config") else model.base_model

    def _get_name(self) -> str:
        return "Pooled"  # stored fingerprints hash the module's repr, which has this name

    def forward(self, pixels: Tensor) -> Tensor:
        if self.has_text:
            return nn.functional.normalize(self.model.get_image_features(pixel_values=pixels).pooler_output.float())
        output = self.model(pixel_values=pixels)
        if (pooled := output.get("image_embeds", output.get("pooler_output"))) is not None:
            return pooled.flatten(1)
        tokens = output.last_hidden_state  # a class token and patches, or a map of features
        return tokens[:, 0] if tokens.ndim == 3 else tokens.mean((2, 3))


class Dinov2(nn.Module):
    """The class token, then the mean of the patch tokens."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.model = load(folder, "Dinov2Model")

    def forward(self, pixels: Tensor) -> Tensor:
        tokens = self.model(pixel_values=pixels).last_hidden_state.float()
        return torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], dim=1)

    def layers(self) -> tuple[nn.ModuleList, list[Layer]]:
        def parts(layer: Any) -> Layer:
            attention, gains = layer.attention, (layer.layer_scale1.lambda1, layer.layer_scale2.lambda1)
            first = (layer.norm1, attention.q_proj, attention.k_proj, attention.v_proj, attention.o_proj)
            return Layer(*first, layer.norm2, layer.mlp.fc1, layer.mlp.fc2, heads, "none", gains)

        stack, heads = self.model.encoder.layer, self.model.config.num_attention_heads
        return stack, [parts(layer) for layer in stack]


class Resnet18(nn.Module):
    """torchvision's ResNet-18, less its classifier."""

    def __init__(self, folder: Path) -> None:
        from torchvision.models import resnet18

        super().__init__()
        with torch.device("meta"):
            self.model = resnet18()
        self.model.load_state_dict(load_file(folder / "model.safetensors"), assign=True)
        self.model.fc = nn.Identity()

    def forward(self, pixels: Tensor) -> Tensor:
        return self.model(pixels).float()

    @staticmethod
    def stored_name(key: str) -> str:
        """A tuned copy is stored under the names that transformers' ResNetModel gives the same weights."""
        _, *block, layer, weight = key.replace("downsample.0", "conv0").replace("downsample.1", "bn0").split(".")
        place = f"encoder.stages.{int(block[0][-1]) - 1}.layers.{block[1]}" if block else "embedder"
        branch = ("shortcut", "layer.0", "layer.1")[int(layer[-1])] if block else "embedder"
        return f"model.{place}.{branch}.{'normalization' if layer.startswith('bn') else 'convolution'}.{weight}"

    def fuse(self) -> None:
        """Fold each batch norm into its convolution, for inference."""
        for block in list(self.modules()):
            for convolution, norm in (("conv1", "bn1"), ("conv2", "bn2"), ("0", "1")):
                if isinstance(getattr(block, norm, None), nn.BatchNorm2d):
                    fused = nn.utils.fuse_conv_bn_eval(getattr(block, convolution), getattr(block, norm))
                    block.add_module(convolution, fused)
                    block.add_module(norm, nn.Identity())


class TextTower:
    """The text half of a two-tower model: unit vectors in the space of its images."""

    def __init__(self, folder: Path) -> None:
        self.model, self.tokenizer = load(folder), load(folder, "AutoTokenizer")

    @torch.no_grad()
    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        # SigLIP was trained on lower-case text padded to its full length, and reads the last position.
        length = min(77, self.model.config.text_config.max_position_embeddings)
        options = {"padding": "max_length", "max_length": length, "truncation": True, "return_tensors": "pt"}
        tokens = self.tokenizer([text.lower() for text in texts], **options)
        return nn.functional.normalize(self.model.get_text_features(**tokens).pooler_output).numpy()
