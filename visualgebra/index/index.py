"""The index: one half-precision embedding for each image id."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from visualgebra.backbones import backbone as backbones
from visualgebra.backbones.backbone import BackboneLike, Fingerprint
from visualgebra.errors import DataError
from visualgebra.index import file_facts, ignoring
from visualgebra.index.arrays import as_matrix, blocks, checked_ids, to_half
from visualgebra.index.files import image_file
from visualgebra.index.matching import match_ids
from visualgebra.index.stored import StoredIndex

if TYPE_CHECKING:
    import torch
    from numpy.typing import ArrayLike


class Index(StoredIndex):
    """Embeddings by image id. Make one with `build`, `read`, `from_embeddings` or `open`.

    embeddings: a row of half-precision floats for each image.
    ids: each image's path within its folder, or its name.
    fingerprint: what made the embeddings.
    folder: where the images are, if that is known.
    skipped: each file that could not be read, with the reason.
    stamps, digests: each file's size and time, and a checksum of its content; None unless built from files.
    regions: the packed vectors of each image's regions, or None.
    columns: any further arrays by name. On `siglip2`: each region's `boxes`, `objectness` and `colours`.
    path: where the index is stored, if it is.
    backbone: as it was given, where the fingerprint alone cannot find it again.
    """

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"Index({len(self):,} images, {self.fingerprint.name or 'unnamed'}, width {self.fingerprint.width})"

    @classmethod
    def build(
        cls,
        folder: str | Path,
        *,
        backbone: BackboneLike | None = None,
        path: str | Path | None = None,
        regions: bool | None = None,
        ignore: str | Path | Iterable[str | Path] | None = None,
        unignore: str | Path | Iterable[str | Path] | None = None,
        device: str | torch.device | None = None,
        ray: bool | str = False,
        progress: bool = False,
        on_progress: Callable[[int, int, Callable[[], Index | None]], object] | None = None,
    ) -> Index:
        """Embed the new and changed images of a folder, and return its up-to-date index.

        A photo that was only moved, renamed or copied is not embedded again, and a killed run resumes.

        folder: the photos, with their subfolders. It is never written to.
        backbone: "dinov2-small", "siglip2", "siglip" or "resnet18"; a timm or transformers model's hub name or
            folder; a `Backbone` or a torch module. By default that of the index in `path`, else "siglip2".
        path: where the index is kept; by default, in the user's cache.
        regions: False keeps whole-image vectors only. By default regions are kept where the backbone has them,
            unless the index in `path` was made without.
        ignore: globs of the files and folders to pass over, such as "*.png" or "trips/private". They are
            remembered for the folder, and one that matches nothing is an error.
        unignore: remembered globs to forget.
        device: "cpu", "cuda" or "mps"; by default a GPU where there is one.
        ray: True for a local Ray, or a cluster's address.
        progress: whether to show a bar.
        on_progress: called as `on_progress(done, total, partial)` before the first batch and after each. Within the
            call, `partial()` gives an index of the images done so far, or None. An exception stops the build.

        >>> Index.build("photos", backbone="siglip2", ignore=["screenshots"])  # doctest: +SKIP
        Index(3,000 images, siglip2, width 768)
        """
        from visualgebra.index.building import Build, as_stored_in

        target = None if path is None else Path(path)
        chosen, regions = as_stored_in(target, backbone, regions)
        ignoring.unignore(Path(folder), unignore)
        index = Build(cls, Path(folder), chosen, target, regions, ignore, device, ray, progress, on_progress).run()
        index.backbone = backbone
        return index

    @staticmethod
    def ignored(folder: str | Path) -> list[str]:
        """Return the globs that are remembered for a `folder` of photos, from `build(ignore=)` or `--ignore`.

        >>> Index.ignored("photos")
        []
        """
        return ignoring.ignored_globs(Path(folder))

    @classmethod
    def read(
        cls,
        path: str | Path,
        *,
        ids: str | Path | Sequence[str] | None = None,
        id_column: str | None = None,
        column: str | None = None,
        backbone: BackboneLike | None = None,
        folder: str | Path | None = None,
        to: str | Path | None = None,
    ) -> Index:
        """Read embeddings from an `.npy` file with `ids`, an `.npz` archive, or one or many Parquet files.

        path: the file or folder.
        ids: for an `.npy` file, the id of each row, or a file that lists them; by default, one beside it.
        id_column: the column or array of ids, where it is not plain which.
        column: the column or array of vectors, where there are several.
        backbone: what made the embeddings, so that a model of another backbone refuses them.
        folder: where galleries find the images.
        to: where the half-precision copy is kept; by default, in the user's cache. It is made once.

        >>> np.save("vectors.npy", np.eye(2))
        >>> Index.read("vectors.npy", ids=["a.jpg", "b.jpg"])
        Index(2 images, unnamed, width 2)
        """
        from visualgebra.index.importing import import_embeddings

        stored = import_embeddings(
            Path(path),
            ids=ids,
            id_column=id_column,
            column=column,
            backbone=backbone,
            folder=None if folder is None else Path(folder).resolve(),
            target=None if to is None else Path(to),
        )
        return cls.open(stored)

    @classmethod
    def from_embeddings(
        cls,
        array: ArrayLike,
        ids: Iterable[object],
        *,
        backbone: BackboneLike | Fingerprint | None = None,
        folder: str | Path | None = None,
        regions: ArrayLike | None = None,
    ) -> Index:
        """Return an index in memory, of embeddings that you already have.

        array: a row for each image.
        ids: the name of each row.
        backbone: what made the embeddings, so that a model of another backbone refuses them.
        folder: where galleries find the images.
        regions: images × 49 × width, the vectors of each image's 7 × 7 regions, row by row.

        >>> Index.from_embeddings([[0.0, 1.0], [1.0, 0.0]], ["a.jpg", "b.jpg"])
        Index(2 images, unnamed, width 2)
        """
        matrix = as_matrix(array, "the embeddings")
        names = checked_ids(ids, len(matrix), "the embeddings")
        half: np.ndarray = np.empty(matrix.shape, np.float16)
        for start, block in blocks(matrix):
            half[start : start + len(block)] = to_half(block, names, start, "the embeddings")
        fingerprint = backbones.fingerprint_of(backbone, matrix.shape[1])
        records = None if regions is None else _packed(np.asarray(regions), half.shape)
        return cls(half, names, fingerprint, folder=None if folder is None else Path(folder).resolve(), regions=records)

    def select(self, ids: Iterable[str]) -> Index:
        """Return an index in memory of just the images with these `ids`, in this order.

        >>> index.select(["0-00007.jpg", "0-00002.jpg"]).ids
        ['0-00007.jpg', '0-00002.jpg']
        """
        wanted = list(ids)
        checked_ids(wanted, len(wanted), "the selection")
        rows = self.rows(wanted)
        columns = {
            name: np.asarray(array[rows]) for name, array in {"vectors": self.embeddings, **self.row_arrays()}.items()
        }
        return Index._of_columns(columns, wanted, self.fingerprint, folder=self.folder, backbone=self.backbone)

    def file(self, image: str) -> Path | None:
        """Return the file of the `image` with this id, or None if the index does not know its folder.

        >>> Index.from_embeddings([[1.0]], ["trip/a.jpg"], folder="photos").file("trip/a.jpg").parts[-3:]
        ('photos', 'trip', 'a.jpg')
        """
        return image_file(self.folder, image)

    def fact_values(self) -> dict[str, list[tuple[str, str]]]:
        """Return the cameras, places and orientations of the photos: each fact and value, by its words in lower case.

        >>> Index.build("photos").fact_values()["lisbon"]  # doctest: +SKIP
        [('city', 'Lisbon')]
        """
        return file_facts.fact_values(self)

    def find(self, image: str | Path) -> int:
        """Return the row of one `image`, by its id, its path, or a file name that only it has.

        >>> index.find("photos/0-00007.jpg")
        7
        """
        name = Path(image).as_posix()
        row = int(match_ids([name], self.ids)[0])
        return row if row >= 0 else int(self.rows([name])[0])

    def rows(self, ids: Sequence[str]) -> np.ndarray:
        """Return the row of each of the `ids`, as an array.

        >>> index.rows(["0-00007.jpg", "0-00002.jpg"]).tolist()
        [7, 2]
        """
        wanted = set(ids)
        found = {image_id: row for row, image_id in enumerate(self.ids) if image_id in wanted}
        if len(found) < len(wanted):
            missing = next(image_id for image_id in ids if image_id not in found)
            reason = f": it was skipped ({self.skipped[missing]})" if missing in self.skipped else ""
            example = f". Its ids look like {self.ids[0]!r}" if self.ids and not reason else ""
            raise DataError(f"the index has no image {missing!r}{reason}{example}")
        return np.array([found[image_id] for image_id in ids], dtype=np.int64)


def _packed(regions: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    from visualgebra.index.regions import pack

    if regions.shape != (wanted := (shape[0], 49, shape[1])) or regions.dtype.kind not in "fiu":
        raise DataError(f"the regions must be numbers of the shape {wanted}, not {regions.dtype} of {regions.shape}")
    if not np.isfinite(regions).all():
        raise DataError("NaN or an infinite value in the regions")
    return np.concatenate([pack(block.astype(np.float32)) for _, block in blocks(regions, 256)] or [pack(regions)])
