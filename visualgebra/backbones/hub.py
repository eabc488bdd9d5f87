"""The files of a pretrained model."""

import json
import os
from contextlib import suppress
from functools import partialmethod
from pathlib import Path

from visualgebra.errors import BackboneError
from visualgebra.storage.atomic import json_writer, write_atomically
from visualgebra.storage.cache import cache_folder
from visualgebra.storage.checksums import digest


def download(repository: str, revision: str | None) -> Path:
    """The folder of a hub model, which is named for its commit. Only files that are missing are fetched."""
    from huggingface_hub import snapshot_download
    from tqdm import tqdm

    class Bar(tqdm):
        __init__ = partialmethod(tqdm.__init__, disable=None, delay=1, leave=False)

    patterns = ["*.json", "*.txt", "*.model", "model.safetensors", "model-*.safetensors"]
    try:
        return Path(str(snapshot_download(repository, revision=revision, allow_patterns=patterns, tqdm_class=Bar)))
    except Exception as error:  # the hub client and its HTTP library share no base class
        if isinstance(error, OSError) and error.errno and not isinstance(error, ConnectionError | TimeoutError):
            raise BackboneError(f"cannot store the backbone {repository}: {error}. HF_HOME sets the place") from None
        raise BackboneError(
            f"cannot download the backbone {repository} from huggingface.co ({type(error).__name__}). It is fetched "
            "once, on first use: check its name, connect to the network, or set HF_HOME to a cache that holds it"
        ) from None


def downloaded(repository: str, commit: str) -> Path:
    """`download`, from a note of where its files were last time. Starting the hub's client takes longer than a word."""
    note = cache_folder() / "backbones" / f"{digest('files', repository, commit, os.environ.get('HF_HOME'))}.json"
    with suppress(OSError, ValueError, TypeError, IndexError):
        files = [Path(file) for file in json.loads(note.read_bytes())]
        if all(file.exists() for file in files):
            return files[0].parent
    folder = download(repository, commit)
    with suppress(OSError):  # the cache only saves time
        note.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(note, json_writer([str(file) for file in folder.iterdir()]), durable=False)
    return folder
