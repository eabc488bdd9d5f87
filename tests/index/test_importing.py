import json
import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from safetensors.numpy import save_file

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


STORED = {
    "json text": lambda: [json.dumps(row.tolist()) for row in VECTORS],
    "numpy text": lambda: [str(row) for row in VECTORS],
    "torch text": lambda: [f"tensor([{row.tolist()}], device='cuda:0')" for row in VECTORS],
    "bare text": lambda: [" ".join(map(str, row)) for row in VECTORS],
    "int8": lambda: list(VECTORS.astype(np.int8)),
    "tensor": lambda: pa.FixedShapeTensorArray.from_numpy_ndarray(VECTORS),
    "batch of one": lambda: VECTORS[:, None].tolist(),
}


@pytest.mark.parametrize("stored", STORED)
def test_scores_are_never_the_vector(stored, tmp_path):
    beside = {"quality": np.linspace(0, 1, 6), "class_scores": [[0.1, 0.9]] * 6, "photo_file": IDS}
    pq.write_table(pa.table({**beside, "e": STORED[stored]()}), tmp_path / "e.parquet")
    index = Index.read(tmp_path / "e.parquet")
    assert index.ids == IDS
    np.testing.assert_array_equal(index.embeddings, VECTORS)


def test_numbered_columns_leave_the_others_out(tmp_path):
    frame = pd.DataFrame(VECTORS).add_prefix("d").assign(quality=0.5, id=[f"00{n}" for n in range(6)])
    frame.to_parquet(tmp_path / "e.parquet")
    frame.to_csv(tmp_path / "e.csv")
    frame[["id"]].assign(e=VECTORS.tolist()).to_json(tmp_path / "e.jsonl", orient="records", lines=True)
    frame[["id"]].assign(e=VECTORS.tolist()).to_csv(tmp_path / "lists.csv", index=False)
    for name in ("e.parquet", "e.csv", "e.jsonl", "lists.csv"):
        index = Index.read(tmp_path / name)
        assert index.ids[1] == "001"
        np.testing.assert_array_equal(index.embeddings, VECTORS)
    frame[["id", "quality", "d0"]].to_parquet(tmp_path / "scores.parquet")
    with pytest.raises(VisualgebraError, match="no column of vectors.*--vector-column"):
        Index.read(tmp_path / "scores.parquet")
    assert Index.read(tmp_path / "scores.parquet", column="quality,d0").embeddings.shape == (6, 2)


def test_a_vector_that_was_printed_short_is_refused(tmp_path):
    pd.DataFrame({"id": ["a"], "e": [str(np.ones(2000))]}).to_parquet(tmp_path / "e.parquet")
    with pytest.raises(VisualgebraError, match="cut short"):
        Index.read(tmp_path / "e.parquet")


def test_partitions_clip_retrieval_and_safetensors(tmp_path):
    frame = pd.DataFrame({"image_path": IDS, "e": list(VECTORS), "year": [1, 1, 1, 2, 2, 2], "day": range(6)})
    frame.to_parquet(tmp_path / "parts", partition_cols=["year", "day"])
    for name in ("img_emb", "text_emb", "metadata"):
        (tmp_path / "clip" / name).mkdir(parents=True)
    for number, rows in ((2, slice(0, 4)), (10, slice(4, 6))):
        np.save(tmp_path / "clip" / "img_emb" / f"img_emb_{number}.npy", VECTORS[rows])
        frame[rows][["image_path"]].to_parquet(tmp_path / "clip" / "metadata" / f"metadata_{number}.parquet")
    save_file({"embeddings": VECTORS}, tmp_path / "e.safetensors")
    (tmp_path / "ids.txt").write_text("\n".join(IDS))
    for name in ("parts", "clip", "e.safetensors"):
        index = Index.read(tmp_path / name)
        assert index.ids == IDS
        np.testing.assert_array_equal(index.embeddings, VECTORS)


def test_shared_embeddings(shared):
    for name, width in json.loads((shared / "cases" / "exports.json").read_text(encoding="utf-8")).items():
        if isinstance(width, int):
            assert Index.read(shared / "cases" / "exports" / name).embeddings.shape == (3, width)


@pytest.mark.parametrize(
    ("arrays", "options"),
    [
        ({"features": VECTORS, "paths": IDS, "ids": np.arange(6), "labels": list("abcdef")}, {}),
        ({"arr_0": VECTORS[:, None], "arr_1": np.array(IDS, "S"), "scores": VECTORS[:, :2]}, {}),
        (dict(zip(IDS, VECTORS, strict=True)), {}),
        ({"image": VECTORS, "text": -VECTORS, "a": list("abcdef"), "b": IDS}, {"column": "image", "id_column": "b"}),
        ({"vectors": VECTORS, "names": np.array(IDS, object)}, {"ids": IDS}),
    ],
)
def test_an_archive(tmp_path, arrays, options):
    np.savez_compressed(tmp_path / "e.npz", **arrays)
    index = Index.read(tmp_path / "e.npz", **options)
    assert (index.ids, index.embeddings.tolist()) == (IDS, VECTORS.tolist())


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"vectors": VECTORS, "names": np.array(IDS, object)}, "--ids FILE.*pickle, which is never opened"),
        ({"image": VECTORS, "text": VECTORS}, r"--vector-column.*image \(6, 4\), text"),
        ({}, "holds nothing"),
    ],
)
def test_an_archive_that_leaves_a_doubt(tmp_path, arrays, message):
    np.savez(tmp_path / "e.npz", **arrays)
    with pytest.raises(VisualgebraError, match=message):
        Index.read(tmp_path / "e.npz")


@pytest.mark.parametrize(
    ("file", "given", "message"),
    [
        ("e.bin", "e.bin", "is HDF5.*h5py"),
        ("db/photos.lance/_versions/1.manifest", "db/photos.lance", "is a Lance data set.*Parquet"),
        ("db/photos.lance/_versions/1.manifest", "db", "is a Lance data set"),
        ("vectors/cats/a.jpg.npy", "vectors", "folder of .npy files.*numpy.savez"),
    ],
)
def test_a_format_that_is_not_read_is_named(tmp_path, cli, file, given, message):
    (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / file).write_bytes(b"\x89HDF\r\n\x1a\n")
    with pytest.raises(VisualgebraError, match=message):
        Index.read(tmp_path / given)
    assert re.search(message, cli("index", tmp_path / given).err)


@pytest.mark.parametrize("own", ["image", "image_uri"])
def test_the_id_column_applies_to_the_files_that_have_it(tmp_path, cli, own):
    uris = [f"s3://bucket/{name}" for name in IDS]
    pd.DataFrame({"id": list("abcdef"), "image_uri": uris, "vector": list(VECTORS)}).to_parquet(tmp_path / "e.parquet")
    pd.DataFrame({own: IDS, "price": np.arange(6) + 0.5}).to_csv(tmp_path / "l.csv", index=False)
    command = "search", tmp_path / "e.parquet", "price < 1", "--labels", tmp_path / "l.csv"
    assert "--id-column" in cli(*command).err
    assert uris[0] in cli(*command, "--id-column", "image_uri").out
    assert "has no column 'uri'" in cli(*command, "--id-column", "uri").err
