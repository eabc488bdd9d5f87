"""Choosing a device, checking it against the CPU, and finding a precision and a batch size that suit it."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from threading import Barrier, Lock, Thread
from typing import Any

import numpy as np
import torch

from visualgebra.errors import VisualgebraError, is_out_of_memory, warn

CPU = torch.device("cpu")
_CHOICES = "use 'cpu', 'cuda', 'cuda:N' or 'mps'"
_LEAST_FREE_BYTES = 1 << 29  # holds a backbone, or a block of a search
_MOST_THREADS = 8  # more would not share a batch evenly
_SETTING_THREADS = Lock()
Embedder = Callable[[np.ndarray], Any]  # gives the vectors, or arrays by name with those as `embeddings`


def embedding_device(device: str | torch.device | None) -> torch.device:
    """Return the device asked for: by default CUDA where there is one, else Apple's MPS, else the CPU."""
    counts: dict[str, Callable[[], int]] = {"cuda": torch.cuda.device_count, "mps": torch.backends.mps.is_available}
    if device is None:
        device = "cuda" if torch.cuda.is_available() else "mps" if counts["mps"]() else "cpu"
    try:
        chosen = torch.device(device)
    except RuntimeError:
        raise VisualgebraError(f"unknown device {device!r}: {_CHOICES}") from None
    if chosen.type not in ("cpu", *counts):
        raise VisualgebraError(f"the device {device!r} is not supported: {_CHOICES}")
    if chosen.type != "cpu" and (chosen.index or 0) >= counts[chosen.type]():
        if chosen.type == "cuda" and not torch.backends.cuda.is_built():
            raise VisualgebraError(
                f"this torch ({torch.__version__}) was built without CUDA, so it can use no card: "
                "install a build with CUDA from pytorch.org, or use 'cpu'"
            )
        raise VisualgebraError(f"the device {device!r} is not on this machine: use 'cpu'")
    if chosen.type == "cuda" and (problem := _why_unusable(chosen)):
        warn(f"the CPU is used, as {problem}")
        return CPU
    return chosen


@cache
def _why_unusable(device: torch.device) -> str | None:
    """Try a matrix product and an allocation. They fail on a full card, and on one that torch has no kernels for."""
    try:
        square = torch.ones(2, 2, device=device)
        float((square @ square).sum())
        torch.ones(_LEAST_FREE_BYTES, dtype=torch.uint8, device=device)
    except RuntimeError as error:
        if is_out_of_memory(error):
            return f"the memory of {device} is full: close what else is using it"
        cause = str(error).splitlines()[0]
        return f"this torch ({torch.__version__}) cannot run on {device}: {cause}. Install one built for this card"
    return None


def describe_device(device: torch.device) -> str:
    """Return a device's name for people to read, with the model of a card."""
    return f"{device} ({torch.cuda.get_device_name(device)})" if device.type == "cuda" else str(device)


def choose_device(device: str | torch.device | None) -> torch.device:
    """Return the device to fit and score on. They need double precision, which MPS lacks, so there it is the CPU."""
    chosen = embedding_device(device)
    return CPU if chosen.type == "mps" else chosen


def fast_precision(device: torch.device) -> torch.dtype:
    """Half-width floats only where the hardware has them: emulated bfloat16 is far slower than float32."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    native = device.type == "cpu" and getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)()
    usable = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
    return torch.bfloat16 if native and usable else torch.float32


def in_batches_that_fit(embed: Embedder, most: int) -> Embedder:
    """Return `embed`, run on at most `most` images at once. That number is halved for good whenever memory runs out."""

    def run(pixels: np.ndarray) -> Any:
        nonlocal most
        while True:
            try:
                return _joined([embed(pixels[start : start + most]) for start in range(0, len(pixels), most)])
            except RuntimeError as error:
                if not is_out_of_memory(error) or min(most, len(pixels)) == 1:
                    raise
            most = min(most, len(pixels)) // 2

    return run


def split_among_threads(embed: Embedder) -> Embedder:
    """Return `embed`, with each of torch's CPU threads on images of its own.

    Threads that share one image meet after every operation, and spin while they wait for one that has lost its core.
    """
    if not 1 < (threads := torch.get_num_threads()) <= _MOST_THREADS:
        return embed
    pool, started = ThreadPoolExecutor(threads, initializer=_use_one_thread), Barrier(threads)
    list(pool.map(lambda _: started.wait(), range(threads)))  # so that none is still changing torch's default later

    def run(pixels: np.ndarray) -> Any:
        if len(pixels) < 2:
            return embed(pixels)
        return _joined(list(pool.map(embed, np.array_split(pixels, min(threads, len(pixels))))))

    return run


def _use_one_thread() -> None:
    """Have torch start no threads for this one. That also sets the number for new threads, so another puts it back."""
    with _SETTING_THREADS:
        restore = Thread(target=torch.set_num_threads, args=[torch.get_num_threads()])
        torch.set_num_threads(1)
        restore.start()
        restore.join()


def _joined(parts: list[Any]) -> Any:
    if isinstance(parts[0], dict):
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return np.concatenate(parts)


def _compared(output: Any) -> np.ndarray:
    """Return the last image's vector, with the mean of its regions' if it has any. Their order may differ."""
    return (
        np.stack([output["embeddings"][-1], output["regions"][-1].mean(0)]) if isinstance(output, dict) else output[-1]
    )


class CheckedEmbedder:
    """Embeds on an accelerator, and moves to the CPU for good if that gives wrong vectors or has no room.

    MPS has returned wrong matrix products with no error, and some only past a certain size. So whenever a batch is
    larger than any before it, its last picture is also embedded on the CPU.

    load: returns an embedder on a device. With `reference`, it computes in float32.
    """

    def __init__(self, load: Callable[..., Embedder], device: torch.device) -> None:
        self._load, self._device = load, device
        self._embed: Embedder | None = None
        self._largest_checked = 0

    def __call__(self, pixels: np.ndarray) -> Any:
        try:
            self._embed = self._embed or self._load(self._device)
            vectors = self._embed(pixels)
        except RuntimeError as error:
            if self._device == CPU or not is_out_of_memory(error):
                raise
            return self._move_to_cpu("has no memory left for one image: close what else is using it", pixels)
        if self._device != CPU and len(pixels) > self._largest_checked:
            expected = _compared(self._load(CPU, reference=True)(pixels[-1:]))
            tolerance = 0.02 if fast_precision(self._device) == torch.float32 else 0.2  # a cosine of 0.98
            if not np.linalg.norm(_compared(vectors) - expected) <= tolerance * np.linalg.norm(expected):
                return self._move_to_cpu(f"gives wrong vectors with this torch ({torch.__version__})", pixels)
            self._largest_checked = len(pixels)
        return vectors

    def _move_to_cpu(self, cause: str, pixels: np.ndarray) -> Any:
        warn(f"the CPU is used, as {self._device} {cause}")
        self._device, self._embed = CPU, None
        return self(pixels)
