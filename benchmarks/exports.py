"""How far the torch module and the ONNX file are from a search, on 120 scenes with the shipped algebra."""

import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from common import arguments, mean_ap, photo_index, say, table
from scipy.special import expit

from visualgebra import Algebra, Labels
from visualgebra.backbones.backbone import resolve
from visualgebra.compiler.query import logits_of
from visualgebra.export.module import module_of

PHOTOS, BATCH = 120, 8
SETTLED_BY_BOXES = [
    "bottle AND person",
    "car AND NOT bus",
    "chair XOR dining table",
    "(cup OR bowl) AND NOT person",
    "close-up person",
    "distant car",
    "distant person AND NOT car",
    "count(person) >= 2",
    "count(person) = 1",
    "count(car) >= 3",
    "count(chair) >= 2 OR count(cup) >= 2",
    "person left of car",
    "chair right of person",
    "person above chair",
    "cup above dining table OR bottle left of person",
]
OTHERS = ["red car", "white plate without person", "wooden chair", "cup on dining table", "man riding a horse"]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--indexes", type=Path, help="where the indexes are kept between runs")
    options = parser.parse_args()
    folder, queries = options.data / "scenes", SETTLED_BY_BOXES + OTHERS
    index, labels = photo_index(folder, "siglip2", options.indexes), Labels.read(folder / "truth.json")
    labels = labels.align(index.ids)[0]
    labels = labels.select(sorted(labels.ids)[: 2 * BATCH if options.quick else PHOTOS])
    algebra, backbone = Algebra().fit(index), resolve("siglip2")
    informed = [algebra.compile(query).informed for query in queries]
    network, compiled = backbone.region_network(backbone.network()), [each.compiled(each.query) for each in informed]
    module = module_of(informed, "pixels", None, None, several=True)
    with tempfile.TemporaryDirectory() as scratch:
        algebra.to_onnx(path := Path(scratch, "all.onnx"), {f"q{at}": query for at, query in enumerate(queries)})
        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads = torch.get_num_threads()
        session = onnxruntime.InferenceSession(path, settings)

    @torch.inference_mode()
    def three_ways(paths: list[Path]) -> np.ndarray:
        """Return the logits of a float32 search on unpacked regions, of the module, and of the ONNX file."""
        decoded = torch.from_numpy(np.stack([backbone.preprocessing.read(path) for path in paths]))
        vectors, pixels = network(backbone.preprocessing(decoded)), module.read(paths)
        searched = logits_of(compiled, **vectors)
        return np.stack([searched, module(pixels), session.run(None, {"pixels": pixels.numpy()})[0]])

    say("exported")
    paths = [folder / "photos" / name for name in labels.ids]
    searched, of_module, of_onnx = np.hstack([three_ways(paths[at : at + BATCH]) for at in range(0, len(paths), BATCH)])
    stored = algebra.decision_function(index.select(labels.ids), queries)
    pairs = {
        "the module, and a float32 search on unpacked regions": (of_module, searched),
        "ONNX, and the module": (of_onnx, of_module),
        "the module, and the stored index": (of_module, stored),
    }
    rows = []
    for name, (first, second) in pairs.items():
        gaps = abs(expit(first) - expit(second))
        crossed, logit_gap = ((first > 0) != (second > 0)).sum(), abs(first - second).max()
        rows.append(
            [
                name,
                f"{gaps.max():.2g}",
                f"{np.quantile(gaps, 0.99):.2g}",
                f"{gaps.mean():.2g}",
                crossed,
                f"{logit_gap:.2g}",
            ]
        )
    header = ["between", "largest gap", "99% of gaps", "mean gap", "changed matches", "largest gap of logits"]
    table(f"Probabilities of {len(queries)} queries on {len(paths)} scenes", header, rows)
    truth = np.stack([labels.truth(query) for query in SETTLED_BY_BOXES], 1)
    say("matches", np.nansum(truth, 0), "unknown", np.isnan(truth).sum(0))
    used, scored = np.flatnonzero(np.nansum(truth, 0)), {"module": of_module, "ONNX": of_onnx, "stored index": stored}
    rows = [[name, f"{100 * mean_ap(truth[:, used], logits[:, used]):.2f}"] for name, logits in scored.items()]
    table(f"The {len(used)} queries that boxes settle", ["scored by", "mean AP"], rows)


if __name__ == "__main__":
    main()
