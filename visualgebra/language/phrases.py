"""Splitting a run of words: where each name ends, which names describe the object, and where a relation stands."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import dropwhile

from visualgebra.errors import QueryError
from visualgebra.language.attribute_words import (
    ARTICLES,
    FRAMING_SPELLINGS,
    PICTURES,
    PREPOSITIONS,
    is_attribute_word,
    is_compound,
    is_verb,
    listed,
)
from visualgebra.language.lexicon import ANY_NAME, Lexicon
from visualgebra.language.names import normalize_name
from visualgebra.language.nouns import known_noun
from visualgebra.language.relations import WORDINGS, is_setting
from visualgebra.language.word_groups import is_function_word
from visualgebra.language.words import Word

MAX_PHRASE_WORDS = 64
_LONGEST_WORDING = max(len(wording.split()) for wording in WORDINGS)
_FRAMING_ENDINGS = dict.fromkeys(["close up", "closeup", "in close up", "in closeup", "up close"], "close-up")
_FRAMING_ENDINGS |= dict.fromkeys(["far away", "in the distance", "from afar"], "distant")
_NO_THING = (
    PREPOSITIONS | PICTURES | (ARTICLES - {"a"}) | listed("are, each, her, his, is, it, its, that, their, them, this")
)

IsLabel = Callable[[str], bool]


def split_names(words: Sequence[Word], lexicon: Lexicon) -> list[Word]:
    """Return the names in a phrase, the object last. Where any word is a concept, unlabelled words are grouped too."""
    if len(words) == 1:
        return list(words)
    names, is_label = _longest_labels(words, lexicon)
    names = _without_opening(_with_framing(_without_opening(names, is_label), is_label), is_label)
    if not lexicon.open_words:
        return names
    return list(_grouped(_with_compounds(_with_description(names, is_label), lexicon, is_label), is_label))


def split_relation(words: Sequence[Word], lexicon: Lexicon) -> tuple[list[Word], str, list[Word]] | None:
    """Return the words on either side of a relation, and the relation, if each side names just one thing."""
    if len(words) < 3:
        return None
    names, is_label = _longest_labels(words, lexicon)
    bare = _bare(names, is_label)
    for start in range(1, len(names) - 1):
        for end in range(min(start + _LONGEST_WORDING, len(names) - 1), start, -1):
            if all(bare[start:end]) and (relation := WORDINGS.get(" ".join(bare[start:end]))):
                first, second = _spelled_out(names[:start], words), _spelled_out(names[end:], words[::-1])[::-1]
                scenery = lexicon.open_words and not second[-1].apart and is_setting(relation, second[-1].text)
                if scenery or not (_is_one_thing(first, lexicon) and _is_one_thing(second, lexicon)):
                    return None
                return first, relation, second
    return None


def _spelled_out(names: Sequence[Word], words: Sequence[Word]) -> list[Word]:
    """Return the first of `words`, as many as were joined into `names`."""
    length, taken = sum(len(name.text) + 1 for name in names), []
    for word in words:
        if length > 0:
            taken.append(word)
        length -= len(word.text) + 1
    return taken


def _is_one_thing(words: Sequence[Word], lexicon: Lexicon) -> bool:
    """Return whether some words are a noun and its attributes, with no verb or preposition among them."""
    names, is_label = _longest_labels(words, lexicon)
    names = _without_opening(_with_framing(_without_opening(names, is_label), is_label), is_label)
    bare = _bare(_with_compounds(names, lexicon, is_label), is_label)
    if names[-1].apart:  # `(sleeping cat) on sofa`
        bare = list(dropwhile(lambda word: not word or is_verb(word) or is_attribute_word(word), bare))
    return not names[-1].negated and not any(word in _NO_THING or is_verb(word) for word in bare)


def is_sentence(words: Sequence[Word]) -> bool:
    """Return whether some words say more than a noun and its attributes, as `two dogs` and `dog on a sofa` do."""
    names = _with_framing(_without_opening(list(words), ANY_NAME.is_label), ANY_NAME.is_label)
    bare = [name.text for name in names if not name.apart and normalize_name(name.text) not in FRAMING_SPELLINGS]
    in_brackets = [*words[:-1], words[-1]._replace(apart=True)]
    ends_in_action = words[-2].apart and not words[-1].apart and is_verb(normalize_name(words[-1].text))
    return ends_in_action or any(map(is_function_word, bare)) or not _is_one_thing(in_brackets, ANY_NAME)


def joined(words: Sequence[Word]) -> Word:
    """Return several words as one name."""
    return words[-1]._replace(text=" ".join(word.text for word in words))


def _longest_labels(words: Sequence[Word], lexicon: Lexicon) -> tuple[list[Word], IsLabel]:
    """Join each run of words that names a label, the longest first, wherever the rest then splits too.

    Only the last name may be a label's plural or synonym: `flat boots` are no `flats`. The second result tells the
    labels among the names.
    """
    if not lexicon.terms:
        return list(words), lexicon.is_label
    labels: set[str] = set()
    best: dict[int, tuple[int, list[Word]]] = {len(words): (0, [])}  # from each word on: unknown words, names
    for start in reversed(range(len(words))):
        options = []
        for end in range(len(words), start, -1):
            name, find = joined(words[start:end]), lexicon.find if end == len(words) else lexicon.lookup
            if (end == start + 1 or not any(word.negated for word in words[start:end])) and find(name.text):
                labels.add(name.text)
                options.append((best[end][0], [name, *best[end][1]]))
        options.append((best[start + 1][0] + 1, [words[start], *best[start + 1][1]]))
        best[start] = min(options, key=lambda option: option[0])
    return best[0][1], labels.__contains__


def _bare(names: Sequence[Word], is_label: IsLabel) -> list[str]:
    """Return each name as the word lists spell it. It is empty for a label, and for what was set apart."""
    return ["" if name.apart or is_label(name.text) else normalize_name(name.text) for name in names]


def _without_opening(names: list[Word], is_label: IsLabel) -> list[Word]:
    """Return the names without opening articles or `photo of`, so that `a photo of the red car` is `red car`."""
    bare, start = _bare(names[:-1], is_label), 0
    while start < len(bare):
        if bare[start] in PICTURES and bare[start + 1 : start + 2] == ["of"]:
            start += 1
        elif bare[start] not in ARTICLES:
            break
        start += 1
    return names[start:]


def _with_framing(names: list[Word], is_label: IsLabel) -> list[Word]:
    """Return the names with any framing first: `close up of a face` and `face close-up` are `close-up face`."""
    texts = [normalize_name(name.text) for name in names]
    for length in (2, 1):
        if len(names) >= length and " ".join(texts[:length]) in FRAMING_SPELLINGS and not names[0].negated:
            rest = _without_opening(names[length:], is_label)
            if _bare(rest[:-1], is_label)[:1] == ["of"]:
                rest = _without_opening(rest[1:], is_label)
            return [joined(names[:length]), *rest]
    bare = _bare(names, is_label)
    for length in (3, 2, 1):
        framing = _FRAMING_ENDINGS.get(" ".join(bare[-length:]))
        is_thing = not any(word in PREPOSITIONS or is_verb(word) for word in bare[:-length])
        if framing and is_thing and len(names) > length and not names[-length - 1].negated:
            return [Word(framing), *names[:-length]]
    return names


def _with_description(names: list[Word], is_label: IsLabel) -> list[Word]:
    """Return the names with a description, such as `dog on the beach` or `man riding horse`, joined into one."""
    bare = _bare(names, is_label)
    for at, word in enumerate(bare):
        follows_noun = at > 0 and not is_attribute_word(names[at - 1].text) and not names[at - 1].negated
        is_action = is_verb(word) and follows_noun and not (names[at - 1].apart and at == len(names) - 2)
        if is_action or (at < len(names) - 1 and word in PREPOSITIONS | ARTICLES):
            # What is set apart before the subject stays an attribute: `(NOT red) dog on the beach`.
            start = max((place + 1 for place in range(at - 1) if _is_marked(names[place])), default=0)
            if any(name.negated for name in names[start:]):
                raise QueryError(
                    f"NOT cannot stand inside {joined(names[start:]).text!r}, which is searched as one text"
                )
            return [*names[:start], joined(names[start:])]
    return names


def _is_marked(name: Word) -> bool:
    return name.negated or (name.apart and not is_attribute_word(name.text))


def _with_compounds(names: list[Word], lexicon: Lexicon, is_label: IsLabel) -> list[Word]:
    """Return the names with compounds joined: `hot dog` and `bus stop` are one name, unless both words are labels."""
    merged: list[Word] = []
    for name in names:
        if merged and not merged[-1].apart and not name.negated:
            before, pair = merged[-1].text, joined([merged[-1], name])
            modifies = is_label(before) and known_noun(before) and not is_attribute_word(before)
            modifies = modifies and not name.apart and all(term.role != "attribute" for term in lexicon.lookup(before))
            both_are_labels = is_label(before) and is_label(name.text)
            if not both_are_labels and (modifies or is_compound(pair.text) or known_noun(pair.text)):
                merged[-1] = pair
                continue
        merged.append(name)
    return merged


def _grouped(names: list[Word], is_label: IsLabel) -> Iterator[Word]:
    """Yield the names, with each run of unlabelled words as the attribute words that open it and then one name."""
    run: list[Word] = []
    for at, name in enumerate(names):
        run.append(name)
        following = names[at + 1] if at + 1 < len(names) else None
        if following is None or name.apart or following.negated or is_label(name.text) or is_label(following.text):
            while length := next((n for n in (2, 1) if n <= len(run) and is_attribute_word(joined(run[:n]).text)), 0):
                yield joined(run[:length])
                run = run[length:]
            if run:
                yield joined(run)
            run = []
