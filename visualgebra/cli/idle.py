"""Warning of options that were given and have no effect. Each command, and each group of options, says when."""

from argparse import Namespace

from visualgebra.errors import warn


def warn_if_given(arguments: Namespace, names: str, reason: str) -> None:
    """Warn that those of the options `names` which were given are ignored. An option is blamed only once."""
    if idle := [arguments.flags.pop(name) for name in names.split() if name in arguments.flags]:
        warn(f"{', '.join(idle)} {'are' if idle[1:] else 'is'} ignored: {reason}")
