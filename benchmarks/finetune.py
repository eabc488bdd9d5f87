"""The paper's last stage on the 500 CUB photos: it trains, saves, and gives a model with its own fingerprint."""

from __future__ import annotations

import tempfile
from pathlib import Path

import numpy as np
from common import arguments
from cub import Task

from visualgebra import Algebra, Composer, Index, Labels, VisualgebraError
from visualgebra.backbones.images import list_images
from visualgebra.evaluation import pooled_metrics
from visualgebra.papers.baselines import truth_table


def main() -> None:
    folder = arguments(__doc__).parse_args().data / "cub"
    labels, photos = Labels.read(folder / "labels.csv"), list_images(folder / "photos").files
    index = Index.from_embeddings(
        np.load(folder / "resnet18.npy"), labels.ids, backbone="resnet18", folder=folder / "photos"
    )
    task = Task(folder, "or", labels, index, quick=False)
    composer = Composer.paper(epochs=8, learning_rate=1e-3, norm_weight=0.01)
    frozen = Algebra(method="neural", primitives="svm", composer=composer)
    frozen.fit(task.index, task.labels, expressions=task.known, validation=task.validation)
    train = sorted(photos.keys() & set(task.labels.ids) - set(task.validation))
    test = sorted(photos.keys() & set(task.test.ids))
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "tuned"
        tuned = frozen.finetune(
            index, task.labels.select(train), path=path, expressions=task.known[::320], epochs=10, batch=4
        )
        losses = tuned.model_.report["finetuning_losses"]
        print(
            f"{len(losses)} steps on {len(train)} photos; "
            f"mean loss {np.mean(losses[:6]):.3f} in the first six, {np.mean(losses[-6:]):.3f} in the last"
        )
        loaded, again = (
            Algebra.load(path),
            Index.build(folder / "photos", backbone=path, path=Path(scratch) / "index"),
        )
        print(f"before: {index.fingerprint}\nafter: {again.fingerprint}")
        try:
            loaded.compile(task.unknown[0]).search(index)
        except VisualgebraError:
            print("the tuned model refuses the old index")
        truth = truth_table(labels.select(test), task.unknown)
        for name, algebra, images in (("frozen", frozen, index), ("tuned", loaded, again)):
            found = pooled_metrics(truth, algebra.decision_function(images.select(test), task.unknown))["pooled_map"]
            print(f"{name}: pooled MAP {100 * found:.1f} for unknown OR expressions on {len(test)} test photos")


if __name__ == "__main__":
    main()
