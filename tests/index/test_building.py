"""The index follows its folder, and survives whatever happens to the process that writes it."""

import errno
import os
import random
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import worlds

from visualgebra import Index, VisualgebraError
from visualgebra.index.shards import CPU_BATCH
from visualgebra.storage import store
from visualgebra.storage.checksums import digest

COUNT = 6 * CPU_BATCH
# Builds the index once for each number, in a child that is killed just before that many-th file operation.
BUILDER = """
import os, signal, sys, worlds
from visualgebra import Index
folder, root, *points = sys.argv[1:]
backbone = worlds.tiny_backbone()
if not points:
    Index.build(folder, backbone=backbone, path=root)
for point in points:
    if not os.fork():
        left = int(point)
        def hook(event, arguments):
            global left
            if event in ("os.rename", "os.remove", "os.rmdir") and (left := left - 1) < 0:
                os.kill(os.getpid(), signal.SIGKILL)
        sys.addaudithook(hook)
        Index.build(folder, backbone=backbone, path=f"{root}/{point}", device="cpu")
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.wait()[1]))
"""


def builder(*arguments):
    environment = os.environ | {"PYTHONPATH": str(Path(worlds.__file__).parent), "OMP_NUM_THREADS": "1"}
    return subprocess.Popen(
        [sys.executable, "-c", BUILDER, *map(str, arguments)], env=environment, stdout=subprocess.PIPE, text=True
    )


def build(folder, path=None, **options):
    return Index.build(folder, backbone=worlds.tiny_backbone(), path=path, **{"device": "cpu"} | options)


def assert_same(index, other):
    assert index.ids == other.ids
    np.testing.assert_array_equal(index.embeddings, other.embeddings)


def test_only_what_changed_is_embedded_and_the_folder_is_never_written_to(photos, tmp_path, embedded, monkeypatch):
    before = sorted(photos.iterdir())
    build(photos)
    build(photos)
    assert (len(embedded), sorted(photos.iterdir())) == (COUNT, before)
    embedded.clear()
    (photos / "0003.png").unlink()
    worlds.paint(photos, 1, seed=1)
    worlds.paint(photos / "new", 1, seed=2)
    updated = build(photos)
    assert embedded == ["0000.png", "new/0000.png"]
    monkeypatch.setenv("VISUALGEBRA_CACHE", str(tmp_path / "empty"))
    assert_same(updated, build(photos, tmp_path / "clean"))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="the builder forks")
@pytest.mark.parametrize("updating", [False, True])
def test_a_killed_run_resumes_to_the_same_index(photos, tmp_path, embedded, updating):
    points = sorted(random.Random(int(updating)).sample(range(27), 12))
    if updating:
        old = build(photos, tmp_path / "old")
        for point in points:
            shutil.copytree(tmp_path / "old", tmp_path / str(point))
        worlds.paint(photos, COUNT, seed=1)
    assert builder(photos, tmp_path, *points).communicate()[0].split() == [str(-signal.SIGKILL)] * len(points)
    clean = build(photos, tmp_path / "clean")
    for point in points:
        if updating:
            left = Index.open(tmp_path / str(point))
            assert digest(left.embeddings) in map(digest, (old.embeddings, clean.embeddings))
        embedded.clear()
        assert_same(build(photos, tmp_path / str(point)), clean)
        assert len(embedded) <= max(0, COUNT - CPU_BATCH * (point // 2 - 1))  # a shard is a rename and a remove
        named = {entry["file"] for entry in store.read_manifest(tmp_path / str(point), "index")["files"].values()}
        assert {path.name for path in (tmp_path / str(point)).iterdir()} - {".index.lock"} == {"index.json", *named}


def test_two_processes_on_one_index(photos, tmp_path):
    both = [builder(photos, tmp_path / "index") for _ in range(2)]
    assert [process.wait() for process in both] == [0, 0]
    assert_same(Index.open(tmp_path / "index"), build(photos, tmp_path / "clean"))


@pytest.mark.parametrize("writes", range(5))
def test_a_full_disk_leaves_the_old_index_whole(photos, tmp_path, monkeypatch, embedded, writes):
    old, left = build(photos, tmp_path / "index"), iter(range(writes))
    worlds.paint(photos / "new", 3, seed=1)

    def fsync(descriptor):
        if next(left, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch, pytest.raises(VisualgebraError, match="No space left"):
        patch.setattr(os, "fsync", fsync)
        build(photos, tmp_path / "index")
    assert_same(Index.open(tmp_path / "index"), old)
    embedded.clear()
    assert (len(build(photos, tmp_path / "index")), embedded) == (COUNT + 3, [])


def test_a_missing_or_empty_folder_never_wipes_its_index(photos, tmp_path, embedded):
    build(photos)
    photos.rename(tmp_path / "unplugged")
    with pytest.raises(VisualgebraError, match="is missing.*is kept"):
        build(photos)
    photos.mkdir()
    with pytest.raises(VisualgebraError, match="no images.*is kept"):
        build(photos)
    (tmp_path / "unplugged").replace(photos)
    assert len(build(photos)) == len(embedded) == COUNT


def test_images_behind_a_link_that_broke_stay(photos, tmp_path):
    (photos / "drive").symlink_to(worlds.paint(tmp_path / "drive", 2))
    build(photos)
    (tmp_path / "drive").rename(tmp_path / "unplugged")
    index = build(photos)
    assert (len(index), list(index.skipped)) == (COUNT + 2, ["drive/"])


def test_another_backbone_or_folder_does_not_overwrite_an_index(photos, tmp_path):
    old = build(photos, tmp_path / "index")
    with pytest.raises(VisualgebraError, match="comes from tiny"):
        Index.build(photos, backbone=torch.nn.AdaptiveMaxPool2d(2), path=tmp_path / "index")
    with pytest.raises(VisualgebraError, match="belongs to"):
        build(worlds.paint(tmp_path / "other" / "x", 2).parent, tmp_path / "index")
    assert_same(Index.open(tmp_path / "index"), old)


def test_ray_gives_the_same_index_though_a_worker_is_killed(photos, tmp_path):
    ray = pytest.importorskip("ray")
    from visualgebra import Backbone

    class DiesOnce(torch.nn.AdaptiveAvgPool2d):
        """Notes each worker's process, and kills the first to reach its second batch."""

        batches = 0

        def forward(self, pixels):
            if os.getpid() != driver:
                (tmp_path / f"worker-{os.getpid()}").touch()
                self.batches += 1
                if self.batches == 2 and not (tmp_path / "killed").exists():
                    (tmp_path / "killed").touch()
                    os.kill(os.getpid(), signal.SIGKILL)
            return super().forward(pixels)

        def with_regions(self, pixels):
            return self(pixels).flatten(1)[:, None] * torch.arange(1, 51)[:, None]

    driver = os.getpid()
    backbone = Backbone(DiesOnce(2), size=(16, 16))
    (photos / "broken.jpg").write_text("no")
    ray.init(  # with a GPU that torch cannot use, as on a Mac
        "local",
        num_cpus=2,
        num_gpus=int(not torch.cuda.is_available()),
        include_dashboard=False,
        log_to_driver=False,
        object_store_memory=100 << 20,
    )
    try:
        index = Index.build(photos, backbone=backbone, path=tmp_path / "ray", ray=True)
    finally:
        ray.shutdown()
    assert (tmp_path / "killed").exists()
    assert len(list(tmp_path.glob("worker-*"))) >= 2
    assert_same(index, build(photos, tmp_path / "alone"))
    assert list(index.skipped) == ["broken.jpg"]
    assert index.regions_checksum == Index.build(photos, backbone=backbone, device="cpu").regions_checksum is not None
