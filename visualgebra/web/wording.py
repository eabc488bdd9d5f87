"""The library's messages as the page shows them."""

import re

FINDINGS = {
    "never": "It can never match.",
    "always": "It matches every photo.",
    "same as": "It means the same as {other}.",
    "implies": "Its matches are also {other}.",
    "excludes": "Its matches are never {other}.",
    "unknown name": "Is {example} a slip for {other}?",
}
_SHARE = re.compile(r"(precision of |audit supports |recall of )([01](?:\.[0-9]+)?)")
_OPTION_IN_BRACKETS = re.compile(r" \([^()]*(?<![\w-])--[a-z][^()]*\)")
# From the start of the first clause that names an option to the end of its line.
_ADVICE = re.compile(r"(?:[.:;]|, or|, and) (?:(?![.:;] |, or |, and )[^\n])*?(?<![\w'\"-])--[a-z][^\n]*")
_PLAIN = {
    r"for lack of a fact that the query needs: taken$": "for lack of a date, which the query asks for",
    r"^uncalibrated until there are labels: (.*)": r"the percentages for “\1” are rough until you mark some photos",
    r"^labels settle some of the query for": "your labels and answers settle some of the query for",
    r"^the probability of like= is relative: .*": "these percentages say how much nearer a photo is than the others",
}


def for_page(message: str) -> str:
    """Return a message in plain words, without its advice on a command's options.

    >>> for_page("the model did not learn 'red': fit again, or look it up with --facts red")
    "the model did not learn 'red': fit again"
    """
    text = _ADVICE.sub("", _OPTION_IN_BRACKETS.sub("", getattr(message, "plain", message)))
    for pattern, words in _PLAIN.items():
        text = re.sub(pattern, words, text)
    return text


def capitalised(message: str) -> str:
    """Return a message with a capital, unless it starts with a comparison of the query, such as `taken >= x`."""
    return message if re.match(r"\w+ ?[<>=]", message) else message[:1].upper() + message[1:]


def mistake_in(query: str, message: str) -> tuple[int, int]:
    """Return the part of a query that an error's message quotes or starts with, or else all of it.

    >>> mistake_in("dog AND taken >= banana", "taken>=banana: 'banana' is no date")
    (17, 23)
    """
    for named in [*re.findall(r"'([^']+)'(?!\w)", message), message.partition(": ")[0]]:
        if found := re.search(r'[\s"]*'.join(map(re.escape, named.replace(" ", ""))), query, re.I):
            return found.span()
    return 0, len(query)


def precisions_in_percent(message: str) -> str:
    """Return an audit's message with its shares as the page's form takes them.

    >>> precisions_in_percent("a precision of 1 cannot be reached for x < 0.5: the audit supports 0.97 at most")
    'a precision of 100% cannot be reached for x < 0.5: the audit supports 97% at most'
    """
    return _SHARE.sub(lambda found: f"{found[1]}{100 * float(found[2]):g}%", message)
