import pytest
import worlds

from visualgebra.index import shards


@pytest.fixture(autouse=True)
def _own_cache(tmp_path_factory, monkeypatch):
    """Tests paint the same photos, and one index takes the vectors of another in the cache."""
    monkeypatch.setenv("VISUALGEBRA_CACHE", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setenv("VISUALGEBRA_DATA", str(tmp_path_factory.mktemp("data")))


@pytest.fixture
def photos(tmp_path):
    return worlds.paint(tmp_path / "photos", 6 * shards.CPU_BATCH)


@pytest.fixture
def embedded(monkeypatch):
    """The ids that this process embeds."""
    ids, store = [], shards.ShardWriter._store
    monkeypatch.setattr(shards.ShardWriter, "_store", lambda self, shard: ids.extend(shard.ids) or store(self, shard))
    return ids
