"""`visualgebra cache` lists and removes our own files, and no others."""

import os

import numpy as np
import pytest
import worlds

from visualgebra import Index
from visualgebra.storage.cache import cache_folder


def files():
    return {path for path in cache_folder().rglob("*") if path.is_file()}


def test_it_lists_each_folder_and_clears_one_or_all(photos, tmp_path, cli):
    def stop(done, total, partial):
        if done:
            raise KeyboardInterrupt

    other, backbone = worlds.paint(tmp_path / "other", 2, seed=1), worlds.tiny_backbone()
    index, kept = Index.build(photos, backbone=backbone, ignore="0000.png"), Index.build(other, backbone=backbone)
    with pytest.raises(KeyboardInterrupt):
        Index.build(worlds.paint(tmp_path / "third", 40, seed=2), backbone=backbone, on_progress=stop)
    np.save(tmp_path / "e.npy", np.eye(2))
    imported = Index.read(tmp_path / "e.npy", ids=["a", "b"])
    theirs = {cache_folder() / name for name in ("indexes/notes.txt", f"thumbnails/{'a' * 32}.png")}
    for path in theirs:
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")
    size = sum(path.stat().st_size for path in index.path.iterdir())
    listed = cli("cache").out
    (line,) = [line for line in listed.splitlines() if str(photos) in line]
    assert ("tiny index of 95 images" in line, line.split()[-1]) == (True, f"{size / 1000:.1f}kB")
    assert "an unfinished index" in listed

    assert [cli("cache", "--clear", path).status for path in (photos, tmp_path / "e.npy", photos)] == [0, 0, 2]
    assert [each.path.exists() for each in (index, imported, kept)] == [False, False, True]
    assert cli("cache", "--clear").status == 0
    assert (files(), Index.ignored(photos)) == (theirs, ["0000.png"])


def test_it_removes_the_temporary_files_of_a_killed_run(cli):
    (cache_folder() / "text").mkdir()
    abandoned, in_use = (cache_folder() / "text" / f".partial-{digit * 32}" for digit in "01")
    for path in (abandoned, in_use):
        path.write_text("half")
    os.utime(abandoned, (1, 1))
    assert (cli("cache").status, files()) == (0, {in_use})
