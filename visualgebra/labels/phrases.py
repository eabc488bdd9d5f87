"""Reading the words of one phrase against a vocabulary: where each name ends, and which describe the object."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from visualgebra.errors import LimitError
from visualgebra.language.attribute_words import ARTICLES, PICTURES, PREPOSITIONS, is_attribute_word, is_compound
from visualgebra.language.builders import Word
from visualgebra.language.names import normalize_name

MAX_PHRASE_WORDS = 64

IsLabel = Callable[[str], bool]


def split_names(words: Sequence[Word], is_label: IsLabel, *, open_words: bool) -> list[Word]:
    """The names in a phrase, the object last. With `open_words`, words that no label names are grouped too."""
    if len(words) > MAX_PHRASE_WORDS:
        raise LimitError(f"a phrase passes the limit of {MAX_PHRASE_WORDS} words")
    names = _without_opening(_longest_labels(words, is_label), is_label)
    if not open_words:
        return names
    return list(_grouped(_with_compounds(_with_description(names, is_label), is_label), is_label))


def _joined(words: Sequence[Word]) -> Word:
    return words[-1]._replace(text=" ".join(word.text for word in words))


def _longest_labels(words: Sequence[Word], is_label: IsLabel) -> list[Word]:
    """The longest run that names a label comes first, wherever the rest then splits too."""
    best: dict[int, tuple[int, list[Word]]] = {len(words): (0, [])}  # from each word on: unknown words, names
    for start in reversed(range(len(words))):
        runs = (words[start:end] for end in range(len(words), start, -1))
        runs = (run for run in runs if len(run) == 1 or not any(word.negated for word in run))
        named = ((_joined(run), best[start + len(run)]) for run in runs)
        options = [(unknown, [name, *rest]) for name, (unknown, rest) in named if is_label(name.text)]
        options.append((best[start + 1][0] + 1, [words[start], *best[start + 1][1]]))
        best[start] = min(options, key=lambda option: option[0])
    return best[0][1]


def _bare(names: Sequence[Word], is_label: IsLabel) -> list[str]:
    """Each name as the word lists spell it; empty for a label, and for what was set apart."""
    return ["" if name.apart or is_label(name.text) else normalize_name(name.text) for name in names]


def _without_opening(names: list[Word], is_label: IsLabel) -> list[Word]:
    """`a photo of the red car` is `red car`."""
    bare, start = _bare(names[:-1], is_label), 0
    while start < len(bare):
        if bare[start] in PICTURES and bare[start + 1 : start + 2] == ["of"]:
            start += 1
        elif bare[start] not in ARTICLES:
            break
        start += 1
    return names[start:]


def _with_description(names: list[Word], is_label: IsLabel) -> list[Word]:
    """`dog on the beach` and `man riding horse` say how things stand to each other, so each stays whole."""
    start = max((at + 1 for at, name in enumerate(names[:-1]) if name.apart), default=0)
    bare = _bare(names, is_label)
    if bare[start] in PREPOSITIONS and not any(name.negated for name in names):
        start = 0  # as in `(cat OR dog) on the beach`
    for at in range(start, len(names) - 1):
        verb = at > start and bare[at].endswith("ing") and not is_attribute_word(names[at - 1].text)
        if verb or bare[at] in PREPOSITIONS or bare[at] in ARTICLES:
            return [*names[:start], _joined(names[start:])]
    return names


def _with_compounds(names: list[Word], is_label: IsLabel) -> list[Word]:
    """`hot dog` is one name even where `dog` is a label, unless both of its words are."""
    merged: list[Word] = []
    for name in names:
        pair = [*merged[-1:], name]
        joins = len(pair) == 2 and not pair[0].apart and not name.negated and is_compound(_joined(pair).text)
        if joins and not all(is_label(word.text) for word in pair):
            merged[-1] = _joined(pair)
        else:
            merged.append(name)
    return merged


def _grouped(names: list[Word], is_label: IsLabel) -> Iterator[Word]:
    """A run of unlabelled words is the attribute words that open it, and then one name."""
    run: list[Word] = []
    for at, name in enumerate(names):
        run.append(name)
        following = names[at + 1] if at + 1 < len(names) else None
        if following is None or name.apart or following.negated or is_label(name.text) or is_label(following.text):
            while length := next((n for n in (2, 1) if n <= len(run) and is_attribute_word(_joined(run[:n]).text)), 0):
                yield _joined(run[:length])
                run = run[length:]
            yield from [_joined(run)] if run else []
            run = []
