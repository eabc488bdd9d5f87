"""`Index.build` and ONNX Runtime beside a plain transformers loop, in CPU time on one thread. They take turns."""

import logging
import os
import shutil
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from common import arguments, say, table
from onnxruntime.quantization import quantize_dynamic
from PIL import Image
from speed_embedding import BATCH, scene_photos
from torchvision import transforms

from visualgebra import Backbone, Index
from visualgebra.backbones.backbone import resolve
from visualgebra.export.onnx_file import serialised

Embed = Callable[[Sequence[Path]], np.ndarray]
PLAIN = "a plain loop"


def loop(backbone: Backbone, run: Callable[[torch.Tensor], np.ndarray]) -> Embed:
    """Return the loop that anyone would write around a network. It makes no regions, and stores nothing."""
    resize = transforms.Resize(backbone.preprocessing.size, transforms.InterpolationMode.BICUBIC)
    normalise = transforms.Normalize(backbone.preprocessing.mean, backbone.preprocessing.std)
    prepare = transforms.Compose([resize, transforms.ToTensor(), normalise])
    return lambda paths: run(torch.stack([prepare(Image.open(path).convert("RGB")) for path in paths]))


def on_onnx_runtime(path: Path) -> Callable[[torch.Tensor], np.ndarray]:
    """Return a function that runs a file one image at a time, so that no image's 8-bit scales depend on another's."""
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, settings)
    return lambda pixels: np.concatenate([session.run(None, {"pixels": each[None].numpy()})[0] for each in pixels])


def index_build(backbone: Backbone, scratch: Path, *, in_floats: bool = False) -> Embed:
    """Return `Index.build`, with its network loaded already."""
    os.environ["VISUALGEBRA_INT8"] = "0" if in_floats else ""
    ready = backbone.embedder("cpu", regions=backbone.has_regions)
    backbone.embedder = lambda device, regions: ready

    def embed(paths: Sequence[Path]) -> np.ndarray:
        folder = tempfile.mkdtemp(dir=scratch)
        names = [Path(shutil.copy(path, folder)).name for path in paths]
        os.environ["VISUALGEBRA_CACHE"] = tempfile.mkdtemp(dir=scratch)  # so that no earlier index lends its vectors
        return Index.build(folder, backbone=backbone, device="cpu").select(names).embeddings

    return embed


def contenders(name: str, scratch: Path) -> dict[str, Embed]:
    backbone, floats, in_bytes = resolve(name), scratch / f"{name}.onnx", scratch / f"{name}-8.onnx"
    network = backbone.network().requires_grad_(False)
    floats.write_bytes(serialised(network, {"pixels": torch.zeros(2, 3, *backbone.preprocessing.size)}, {}))
    settings = onnxruntime.SessionOptions()  # the quantiser sees a weight only once its transpose has been folded
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    settings.optimized_model_filepath = str(in_bytes)
    onnxruntime.InferenceSession(floats, settings)
    quantize_dynamic(in_bytes, in_bytes, op_types_to_quantize=["MatMul"], per_channel=True)
    return {
        PLAIN: loop(backbone, torch.inference_mode()(lambda pixels: network(pixels).numpy())),
        "Index.build": index_build(resolve(name), scratch),
        "Index.build, with no 8-bit layers": index_build(resolve(name), scratch, in_floats=True),
        "ONNX Runtime": loop(backbone, on_onnx_runtime(floats)),
        "ONNX Runtime in 8 bits": loop(backbone, on_onnx_runtime(in_bytes)),
    }


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--backbone", action="append", help="by default dinov2-small and siglip2")
    options = parser.parse_args()
    torch.set_num_threads(1)
    logging.disable(logging.WARNING)  # the quantiser's advice
    *paths, first = scene_photos(options.data / "scenes", 1 + (4 if options.quick else 2 * BATCH))
    rows = []
    for name in options.backbone or ("dinov2-small", "siglip2"):
        with tempfile.TemporaryDirectory() as scratch:
            ways, times, vectors = contenders(name, Path(scratch)), defaultdict[str, float](float), defaultdict(list)
            for embed in ways.values():
                embed([first])
            for at in range(0, len(paths), BATCH):
                for way, embed in ways.items():
                    start = time.process_time()
                    vectors[way].append(torch.tensor(embed(paths[at : at + BATCH])).float())
                    times[way] += time.process_time() - start
        for way, taken in times.items():
            least = torch.cosine_similarity(torch.cat(vectors[way]), torch.cat(vectors[PLAIN])).min()
            rows.append([name, way, f"{1000 * taken / len(paths):.0f}", f"{times[PLAIN] / taken:.2f}×", f"{least:.4f}"])
            say(*rows[-1])
    table(f"{len(paths)} scenes", ["backbone", "way", "ms a photo", "speed", "least cosine"], rows)


if __name__ == "__main__":
    main()
