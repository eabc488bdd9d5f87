"""Embedding on Ray Data. Workers write the same shards as one process, so either resumes the other's run."""

import json
import logging
from collections.abc import Generator, Mapping
from itertools import islice
from typing import Any

import numpy as np

from visualgebra.backbones.images import Stamp
from visualgebra.errors import DataError, VisualgebraError
from visualgebra.index.shards import CPU_BATCH, ShardWriter, Skips

MAX_IMAGES_PER_TASK = 1024


class EmbeddingWorker:
    """One actor, which loads the backbone once. A task that runs twice only writes its shards twice."""

    def __init__(self, writer: ShardWriter, marker: str) -> None:
        self.writer, self.marker = writer, marker

    def __call__(self, tasks: dict[str, np.ndarray]) -> dict[str, list[Any]]:
        count, skipped, failure = 0, Skips(), ""
        try:
            if not (self.writer.pending / self.marker).exists() or not self.writer.folder.is_dir():
                raise DataError(
                    f"a Ray worker cannot see {self.writer.folder} or {self.writer.pending.parent}: "
                    "the images and --index must be on storage that every node mounts at the same path"
                )
            for task in tasks["files"]:
                files = {name: (size, time) for name, (size, time) in json.loads(task).items()}
                for done, reasons in self.writer.write(files):
                    count += done
                    skipped.update(reasons)
        except (VisualgebraError, OSError) as error:
            failure = str(error)  # returned, so that the user sees one message and not Ray's traceback
        return {"count": [count], "skipped": [json.dumps(skipped)], "failure": [failure]}


def _wants_gpus(device: object, count: float, *, local: bool) -> bool:
    """Say whether torch can use the cluster's GPUs. Ray also counts those that CUDA cannot drive, such as Apple's."""
    import ray

    from visualgebra.backbones.devices import embedding_device

    if device is not None:
        kind = str(device).partition(":")[0]
        return (embedding_device(str(device)).type if local or kind != "cuda" else kind) == "cuda"
    return bool(count and ray.get(ray.remote(num_gpus=0.01)(_has_cuda).remote()))


def _has_cuda() -> bool:
    import torch

    return torch.cuda.is_available()


def write_on_ray(
    writer: ShardWriter, files: Mapping[str, Stamp], address: str | None
) -> Generator[tuple[int, Skips], None, None]:
    """Do what `ShardWriter.write` does, with a worker for each GPU that torch can use, or else for each CPU."""
    try:
        import ray
        import ray.data
    except ImportError:
        raise VisualgebraError("--ray needs the ray extra: pip install '.[ray]' in the checkout") from None

    ours = not ray.is_initialized()
    levels = {logger: logger.level for logger in map(logging.getLogger, ("ray", "ray.data"))}
    if ours:
        try:
            local = {} if address else {"include_dashboard": False}
            ray.init(address or "local", logging_level=logging.ERROR, log_to_driver=False, **local)
        except (ConnectionError, ValueError, RuntimeError) as error:
            raise VisualgebraError(f"cannot reach Ray at {address or 'this machine'}: {error}") from None
    try:
        logging.getLogger("ray.data").setLevel(logging.ERROR)
        resources = ray.cluster_resources()
        gpus = _wants_gpus(writer.device, resources.get("GPU", 0), local=address is None and ours)
        writer.device = "cuda" if gpus else "cpu"
        workers = max(1, int(resources.get("GPU" if gpus else "CPU", 1)))
        # Whole batches, so that each image meets the same neighbours as in one process.
        size = min(MAX_IMAGES_PER_TASK, CPU_BATCH * max(1, len(files) // (8 * workers * CPU_BATCH)))
        remaining = iter(files.items())
        tasks = [{"files": json.dumps(part)} for part in iter(lambda: dict(islice(remaining, size)), {})]
        writer.pending = writer.pending.resolve()
        writer.pending.mkdir(parents=True, exist_ok=True)
        (writer.pending / "shared").touch()
        results = ray.data.from_items(tasks, override_num_blocks=len(tasks)).map_batches(
            EmbeddingWorker,
            fn_constructor_args=(writer, "shared"),
            batch_size=1,
            # The pool starts on what the cluster has now. Its backlog is what makes an autoscaler add nodes.
            compute=ray.data.ActorPoolStrategy(min_size=1, initial_size=min(workers, len(tasks)), max_size=len(tasks)),
            num_cpus=0 if gpus else 1,
            num_gpus=1 if gpus else 0,
        )
        results.context.enable_progress_bars = False
        for row in results.iter_rows():
            if row["failure"]:
                raise DataError(row["failure"])
            yield int(row["count"]), json.loads(row["skipped"])
    except ray.exceptions.RayError as error:
        cause = str(error).strip().splitlines()[-1]
        raise VisualgebraError(f"Ray gave up ({cause}). Finished batches are kept: run again") from None
    finally:
        if ours:
            ray.shutdown()
        for logger, level in levels.items():
            logger.setLevel(level)
