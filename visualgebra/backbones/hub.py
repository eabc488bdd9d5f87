"""Downloading a pretrained model, and saying why that failed or how to repair it."""

import json
import os
import re
from collections.abc import Iterator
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
    import ssl
    from urllib.request import getproxies, proxy_bypass

    import httpx2
    from huggingface_hub import errors

    page, log_in = f"https://huggingface.co/{repository}", "log in with `hf auth login`, or set HF_TOKEN"
    if isinstance(error, errors.GatedRepoError):
        return f"the backbone {repository} is gated: ask for access at {page}, and then {log_in}"
    if isinstance(error, errors.RevisionNotFoundError):
        return f"the backbone {repository} has no revision {revision!r}: give a branch, tag or commit of {page}"
    if isinstance(error, errors.RepositoryNotFoundError):
        return f"huggingface.co has no model {repository} that you can see: check its name. If it is private, {log_in}"
    causes = list(_causes(error))
    status = next((each.response.status_code for each in causes if isinstance(each, errors.HfHubHTTPError)), 0)
    failed = f"cannot download the backbone {repository}"
    if status in (401, 403):
        return f"huggingface.co refused access to the backbone {repository}: {log_in} to a token that may read it"
    if status == 429:
        return f"{failed}: huggingface.co has had too many requests (429). Wait a few minutes, or {log_in}"
    if status >= 500:
        return f"{failed}: huggingface.co answers with error {status}. Try again later"
    if any(isinstance(each, ssl.SSLCertVerificationError) for each in causes):
        return (
            f"{failed}: the certificate of huggingface.co is not trusted. Check this computer's date. If your "
            "network inspects HTTPS, set SSL_CERT_FILE to the certificate of its authority"
        )
    unreachable = any(isinstance(each, httpx2.ConnectError | httpx2.ConnectTimeout) for each in causes)
    has_proxy = getproxies().keys() & {"https", "all"} and not proxy_bypass("huggingface.co")
    if status == 407 or any(isinstance(each, httpx2.ProxyError) for each in causes) or (unreachable and has_proxy):
        return f"{failed}: the proxy refused, or cannot be reached. Check its address and password in HTTPS_PROXY"
    if isinstance(error, OSError) and error.errno and not isinstance(error, ConnectionError | TimeoutError):
        return f"cannot store the backbone {repository}: {error}. HF_HOME sets the place"
    return (
        f"{failed} from huggingface.co ({type(error).__name__}). It is fetched once, on first use: "
        "connect to the network, or set HF_HOME to a cache that holds it"
    )


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


def damaged(folder: Path, error: Exception) -> BackboneError:
    """Return the error for a model whose files cannot be read. For a downloaded one, it has the command that mends it.

    Deleting the folder would not do: it holds links to blobs, which the hub's client would link to again.
    """
    cause = str(error).partition("\n")[0]
    message = f"cannot load the model in {folder}: {cause}"
    if cached := re.search(r"/models--([^/]+)/snapshots/(\w+)$", folder.as_posix()):
        files = " ".join(sorted(file.name for file in folder.iterdir() if re.fullmatch(r"\w[\w.-]*", file.name)))
        command = f"hf download {cached[1].replace('--', '/')} {files} --revision {cached[2]} --force-download"
        message += f". To download it again, run: {command}"
    return BackboneError(message)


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
