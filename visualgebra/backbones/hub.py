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
        raise BackboneError(_why_not(repository, revision, error)) from None


def _why_not(repository: str, revision: str | None, error: Exception) -> str:
    """Return what stopped a download, and what to do about it."""
    from huggingface_hub import errors

    page, log_in = f"https://huggingface.co/{repository}", "log in with `hf auth login`, or set HF_TOKEN"
    if isinstance(error, errors.GatedRepoError):
        return f"the backbone {repository} is gated: ask for access at {page}, and then {log_in}"
    if isinstance(error, errors.RevisionNotFoundError):
        return f"the backbone {repository} has no revision {revision!r}: give a branch, tag or commit of {page}"
    if isinstance(error, errors.RepositoryNotFoundError):
        return f"huggingface.co has no model {repository} that you can see: check its name. If it is private, {log_in}"
    answer = error if isinstance(error, errors.HfHubHTTPError) else error.__cause__
    if isinstance(answer, errors.HfHubHTTPError) and answer.response.status_code in (401, 403):
        return f"huggingface.co refused access to the backbone {repository}: {log_in} to a token that may read it"
    if isinstance(error, OSError) and error.errno and not isinstance(error, ConnectionError | TimeoutError):
        return f"cannot store the backbone {repository}: {error}. HF_HOME sets the place"
    return (
        f"cannot download the backbone {repository} from huggingface.co ({type(error).__name__}). It is fetched "
        "once, on first use: connect to the network, or set HF_HOME to a cache that holds it"
    )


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
