"""The library's messages as the page shows them."""

import re

_OPTION_IN_BRACKETS = re.compile(r" \([^()]*(?<![\w-])--[a-z][^()]*\)")
# From the start of the first clause that names an option to the end of its line.
_ADVICE = re.compile(r"(?:[.:;]|, or|, and) (?:(?![.:;] |, or |, and )[^\n])*?(?<![\w'\"-])--[a-z][^\n]*")


def for_page(message: str) -> str:
    """Return a message without its advice on a command's options, which cannot be given on the page.

    >>> for_page("the model did not learn 'red': fit again, or look it up with --facts red")
    "the model did not learn 'red': fit again"
    """
    return _ADVICE.sub("", _OPTION_IN_BRACKETS.sub("", getattr(message, "plain", message)))
