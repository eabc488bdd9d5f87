"""Before a command starts: may it write the files that it is asked to?

A command's module lists them in `OUTPUTS`, by option and kind, or None where it checks the content itself. Every
other path on the line is taken for an input.
"""

from argparse import Namespace
from collections.abc import Mapping
from os.path import realpath
from pathlib import Path

from visualgebra.errors import StoreError
from visualgebra.storage.outputs import OutputKind, require_free


def check_outputs(arguments: Namespace, outputs: Mapping[str, OutputKind | None]) -> None:
    given = [
        (name, Path(path))
        for name, value in vars(arguments).items()
        for path in (value if isinstance(value, list) else [value])
        if isinstance(path, Path) or (path and name == "word_vectors")
    ]
    for name, path in given:
        if name not in outputs or (path.exists() and not path.is_file() and not path.is_dir()):  # a pipe or a device
            continue
        for other, that in given:
            if other != name and realpath(that) == realpath(path):
                role = f"--{other.replace('_', '-')}" if other in outputs else "an input"
                raise StoreError(f"{path} cannot be both {role} and --{name}: choose another name")
        if (kind := outputs[name]) is not None:
            require_free(path, kind)
