"""An image's region vectors in under 14 kB.

Neighbouring regions are alike, so all of them are stored as mixtures of 32 vectors of that image's own, with four
bits for each value. Nothing is fitted to a data set, so a record never depends on the other images.
"""

import numpy as np

RANK = 32
_STEP = 0.335  # in standard deviations: the best spacing of 16 even levels for a normal variable
CENTRE = 7.5  # the level that stands for 0
_AT_ONCE = 8  # images, whose unpacked levels then stay in the processor's cache


def record_type(regions: int, width: int) -> np.dtype:
    """Return the type of one image's record.

    A region is `rotate((mixtures * scales) @ (levels - CENTRE))`. Byte i holds levels i (low) and i + width / 2.
    """
    return np.dtype(
        [("scales", "<f4", RANK), ("mixtures", "i1", (regions, RANK)), ("levels", "u1", (RANK, width // 2))]
    )


def rotate(vectors: np.ndarray) -> np.ndarray:
    """Apply the Hartley transform, which keeps dot products and undoes itself.

    It spreads a network's few very large values over all the others, so that 16 levels fit them all.
    """
    spectrum = np.fft.fft(vectors, norm="ortho")
    return spectrum.real - spectrum.imag


def _quantise(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return levels about 0, and the size of one level."""
    step = _STEP * np.sqrt(np.square(vectors).mean(-1, keepdims=True)) + 1e-12
    return np.floor(vectors / step).clip(-8, 7) + 0.5, step


def pack(regions: np.ndarray) -> np.ndarray:
    """Return one record for each image, from its region vectors (images × regions × an even width).

    >>> regions = np.random.default_rng(0).normal(size=(2, 49, 8)) @ np.random.default_rng(1).normal(size=(8, 768))
    >>> records = pack(regions)
    >>> records.itemsize, bool(np.abs(unpack(records) - regions).mean() < 0.1 * np.abs(regions).mean())
    (13984, True)
    """
    records = np.zeros(len(regions), record_type(*regions.shape[1:]))
    for record, vectors in zip(records, regions, strict=True):
        vectors = rotate(np.asarray(vectors, np.float64))
        axes = np.linalg.eigh(vectors @ vectors.T)[1][:, ::-1][:, : RANK - 1]
        basis = np.zeros((RANK, vectors.shape[1]))
        basis[: axes.shape[1]] = axes.T @ vectors
        first, step = _quantise(basis[0])
        basis[-1] = basis[0] - first * step  # the first vector is most of every region, so its error is kept too
        levels = _quantise(basis)[0]
        mixtures = np.linalg.solve(levels @ levels.T + np.eye(RANK), levels @ vectors.T).T
        record["scales"] = np.abs(mixtures).max(0) / 127 + 1e-30
        record["mixtures"] = np.rint(mixtures / record["scales"])
        low, high = np.split((levels + CENTRE).astype(np.uint8), 2, axis=1)
        record["levels"] = low | high << 4
    return records


def mix(records: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return weighted sums of each image's regions, for `weights` of images × sums × regions."""
    mixtures = weights.astype(np.float32) @ (records["mixtures"] * records["scales"][:, None])
    sums = np.empty((*mixtures.shape[:2], 2 * records["levels"].shape[2]), np.float32)
    for part in (slice(start, start + _AT_ONCE) for start in range(0, len(records), _AT_ONCE)):
        levels = np.concatenate([records["levels"][part] & 15, records["levels"][part] >> 4], -1)
        sums[part] = rotate(mixtures[part] @ np.subtract(levels, CENTRE, dtype=np.float32))
    return sums


def unpack(records: np.ndarray) -> np.ndarray:
    """Return the region vectors, as float32."""
    return mix(records, np.eye(records["mixtures"].shape[1]))
