"""The files of a pretrained model."""

from functools import partialmethod
from pathlib import Path

from visualgebra.errors import BackboneError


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
