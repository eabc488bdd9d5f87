"""Choosing a device, the precision that is fast on it, and a batch that fits it."""

from collections.abc import Callable
from functools import cache

import numpy as np
import torch

from visualgebra.errors import VisualgebraError, warn

_CHOICES = "use 'cpu', 'cuda', 'cuda:N' or 'mps'"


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
        raise VisualgebraError(f"the device {device!r} is not on this machine: use 'cpu'")
    if chosen.type == "cuda" and (problem := _why_unusable(chosen)):
        warn(f"the CPU is used, as this torch ({torch.__version__}) cannot run on {chosen}: {problem}")
        return torch.device("cpu")
    return chosen


@cache
def _why_unusable(device: torch.device) -> str | None:
    """Run one small sum on a card. It fails on a card that is too old or too new for the installed torch's kernels."""
    try:
        float(torch.ones(2, device=device).sum())
    except RuntimeError as error:
        if not is_out_of_memory(error):
            return f"{str(error).splitlines()[0]}. Install a torch that was built for this card"
    return None


def describe_device(device: torch.device) -> str:
    """Return a device's name for people to read, with the model of a card."""
    return f"{device} ({torch.cuda.get_device_name(device)})" if device.type == "cuda" else str(device)


def choose_device(device: str | torch.device | None) -> torch.device:
    """Return the device to fit and score on. They need double precision, which MPS lacks, so there it is the CPU."""
    chosen = embedding_device(device)
    return torch.device("cpu") if chosen.type == "mps" else chosen


def fast_precision(device: torch.device) -> torch.dtype:
    """Half-width floats only where the hardware has them: emulated bfloat16 is far slower than float32."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    native = device.type == "cpu" and getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)()
    usable = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
    return torch.bfloat16 if native and usable else torch.float32


def is_out_of_memory(error: RuntimeError) -> bool:
    return isinstance(error, torch.OutOfMemoryError) or "out of memory" in str(error)  # MPS has no class for it


def out_of_memory(device: torch.device) -> VisualgebraError:
    return VisualgebraError(
        f"{device} ran out of memory, even for one image at a time: close what else is using it, or use --device cpu"
    )


def in_batches_that_fit(
    embed: Callable[[np.ndarray], np.ndarray], device: torch.device, most: int
) -> Callable[[np.ndarray], np.ndarray]:
    """`embed`, on at most `most` images at once. That number is halved for good whenever memory runs out."""

    def run(pixels: np.ndarray) -> np.ndarray:
        nonlocal most
        while True:
            try:
                return np.concatenate([embed(pixels[start : start + most]) for start in range(0, len(pixels), most)])
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
            if min(most, len(pixels)) == 1:
                raise out_of_memory(device)
            most = min(most, len(pixels)) // 2

    return run
