"""Every public function, class and method has a docstring that names each of its parameters."""

import inspect
import re
from typing import Protocol

import visualgebra


def public(owner=visualgebra, prefix=""):
    """What the two `__all__` list, the members of the modules among that, and the methods of the classes."""
    for name in getattr(owner, "__all__", None) or vars(owner):
        found = getattr(owner, name)
        if name.startswith("_") or not (
            hasattr(owner, "__all__") or getattr(found, "__module__", "") == owner.__name__
        ):
            continue
        if Protocol in getattr(found, "__bases__", ()):  # a type for annotations, which nobody calls
            continue
        if inspect.ismodule(found):
            yield from public(found, f"{prefix}{name}.")
        elif callable(found):
            yield prefix + name, found
        for method, function in inspect.getmembers(found, inspect.isroutine) if inspect.isclass(found) else ():
            if not method.startswith("_") and (getattr(function, "__module__", None) or "").startswith("visualgebra"):
                yield function.__qualname__, function


def faults(found):
    text = inspect.getdoc(found) or ""
    prose = "\n".join(line for line in text.splitlines() if not line.lstrip().startswith((">>>", "... ")))
    built_in = inspect.isclass(found) and issubclass(found, Exception | str)
    made_for_you = inspect.isclass(found) and re.search(r"`[\w.]+` (makes|returns|gives) one", " ".join(prose.split()))
    names = () if built_in or made_for_you else inspect.signature(found).parameters
    named = [name for name in names if name in ("self", "cls") or re.search(rf"`\**{name}\b|\b{name}(, \w+)*:", prose)]
    return [name for name in names if name not in named] if text else ["a docstring"]


def test_what_is_public_is_documented():
    found = dict(public())
    assert {"Algebra", "Algebra.fit", "evaluation.baselines.Chance", "PairSplit.holding_out", "parse"} <= set(found)
    assert {name: missing for name, each in found.items() if (missing := faults(each))} == {}


def test_a_missing_parameter_or_docstring_is_noticed():
    def function(first, second):
        """Adds `first` to the second."""

    assert faults(function) == ["second"]
    assert faults(lambda: None) == ["a docstring"]
