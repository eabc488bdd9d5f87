import numpy as np
import pandas as pd
import pytest

from visualgebra import Index, VisualgebraError

VECTORS = np.arange(24, dtype=np.float32).reshape(6, 4)
IDS = [f"x/{number}.jpg" for number in (5, 3, 1, 0, 2, 4)]


def write(kind, folder, vectors=VECTORS, ids=IDS):
    """Returns what `Index.read` takes."""
    if kind.startswith("npy"):
        np.save(folder / "e.npy", vectors)
        if kind == "npy":
            (folder / "e.ids.txt").write_text("\r\n".join(ids), encoding="utf-8-sig")
            return {"path": folder / "e.npy"}
        pd.DataFrame({"file_name": ids, **({"red": 1} if kind == "npy-table" else {})}).to_csv(
            folder / "ids.csv", index=False
        )
        return {"path": folder / "e.npy", "ids": folder / "ids.csv"}
    frame = pd.DataFrame(vectors).add_prefix("d") if kind == "columns" else pd.DataFrame({"embedding": list(vectors)})
    frame = frame.assign(note="-", id=ids)
    if kind != "shards":
        frame.to_parquet(folder / "e.parquet")
        return {"path": folder / "e.parquet"}
    frame[:2].to_parquet(folder / "part-0.parquet")
    frame[2:].to_parquet(folder / "part-1.parquet")
    return {"path": folder}


KINDS = ["npy", "npy-column", "npy-table", "parquet", "columns", "shards"]


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_reads_and_follows_its_source(kind, tmp_path):
    for vectors in (VECTORS, VECTORS[::-1] + 1):
        index = Index.read(**write(kind, tmp_path, vectors))
        assert index.ids == IDS
        np.testing.assert_array_equal(index.embeddings, vectors)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"vectors": np.where(VECTORS == 13, np.nan, VECTORS)}, "NaN in .*id 'x/0.jpg'"),
        ({"vectors": VECTORS * 1e4}, "half precision"),
        ({"ids": [*IDS[:5], IDS[1]]}, "repeated id.*'x/3.jpg' is in rows 1 and 5"),
    ],
)
def test_bad_values_are_named(kind, change, words, tmp_path):
    with pytest.raises(VisualgebraError, match=words):
        Index.read(**write(kind, tmp_path, **change))


def test_wrong_widths_and_counts_are_named(tmp_path):
    with pytest.raises(VisualgebraError, match="wrong width in .*part-1.parquet: row 3"):
        Index.read(**write("shards", tmp_path, [*VECTORS[:5], VECTORS[5, :3]]))
    with pytest.raises(VisualgebraError, match="wrong width.*resnet18's 512"):
        Index.read(**write("npy", tmp_path), backbone="resnet18")
    with pytest.raises(VisualgebraError, match="6 rows, but 5 ids"):
        Index.read(**write("npy", tmp_path, ids=IDS[:5]))


def test_a_pickle_is_never_opened(tmp_path):
    with pytest.raises(VisualgebraError, match="not a whole .npy array"):
        Index.read(**write("npy", tmp_path, VECTORS.astype(object)))
