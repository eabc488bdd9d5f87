"""The names of a book's rules in a query: finding them, writing them out, and noticing one that is misspelt."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import product

from lark import Token

from visualgebra.english.slips import Slip, is_one_letter_from
from visualgebra.errors import LimitError, QueryError
from visualgebra.language.attribute_words import ARTICLES, PREPOSITIONS, is_compound, is_verb
from visualgebra.language.binding import Binder
from visualgebra.language.builders import Relation
from visualgebra.language.conditions import Partner
from visualgebra.language.expression import Atom, Concept, Expression, Or, Phrase, all_of, any_of, replace_atoms, signed
from visualgebra.language.lexicon import Lexicon
from visualgebra.language.names import longest_by_word, normalize_name, quote
from visualgebra.language.nouns import known_noun
from visualgebra.language.printing import shorten
from visualgebra.language.relations import WORDINGS, Placement
from visualgebra.language.spelling import is_word
from visualgebra.language.words import Word, from_words, phrase, words_of

Meaning = Callable[[str], Expression]  # gives a rule's query by its normalised name

_AFTER_NOUN = PREPOSITIONS | {wording.split()[0] for wording in WORDINGS}
_SMALL_WORDS = _AFTER_NOUN | ARTICLES
_QUOTED = r'"(?:[^"\\]|\\.)*"'
_BEFORE_NAME = r"((?:^|[(,&|~^!]|\b(?:and|or|xor|not|with|without|but)\s|->)\s*)"
_AFTER_NAME = r"(?=\s*(?:$|[),&|^]|<?->)|\s+(?:and|or|xor|not|with|without|but)\b)"


class RuleNames:
    """The `names` of some rules as they were typed, in texts that are read against a `lexicon`."""

    def __init__(self, names: Iterable[str], lexicon: Lexicon) -> None:
        self.typed = {normalize_name(name): name for name in names}
        self.lexicon = lexicon.with_query_names(self.typed)
        self._lengths = longest_by_word(self.typed)
        self._any_name = Binder(lexicon.with_any_name())

    def used_in(self, tree: Expression, own: str = "") -> list[str]:
        """Return the rules that a parsed query names. Inside the rule named `own`, that name is the plain word."""
        used, waiting = dict[str, None](), [tree]
        for each in waiting:  # the list grows as it is read
            for atom in each.atoms():
                waiting += _inner(atom)
                used |= dict.fromkeys(name for _, _, name in self._spans(atom, own))
        return list(used)

    def written_out(
        self, tree: Expression, meaning: Meaning, own: str = "", alone: Expression | None = None
    ) -> Expression:
        """Return a parsed query with each rule in place of its name. `alone` replaces those that are a whole atom."""

        def replacement(atom: Atom, alone: Expression | None = alone) -> Expression:
            if spans := self._spans(atom, own):
                start, end, name = spans[0]
                is_alone = all(word.text.lower() in ARTICLES and not word.apart for word in words_of(atom)[:start])
                if is_alone and end == len(atom.words):
                    return meaning(name) if alone is None else alone
                return self._in_words(atom, spans, meaning)
            if not (inner := _inner(atom)) or not (used := self.used_in(all_of(inner), own)):
                return atom
            arguments = [
                replace_atoms(each, lambda part: replacement(part, None)) if isinstance(each, Expression) else each
                for each in atom._arguments()
            ]
            try:
                if isinstance(atom, Placement):
                    return Relation(atom.relation)(*arguments[1:])
                if isinstance(atom, Partner):
                    others = arguments[1].operands if isinstance(arguments[1], Or) else arguments[1:]
                    return any_of([Partner(atom.relation, each) for each in others])
                rebuilt = atom._maker()(*arguments)
                self._any_name.bind(rebuilt)
            except QueryError:
                raise self._refusal(used[-1], meaning, atom) from None
            return rebuilt

        return replace_atoms(tree, replacement)

    def _spans(self, atom: Atom, own: str) -> list[tuple[int, int, str]]:
        """Return where names stand among an atom's words. The longest name wins, be it a label's or `hot dog`."""
        if not isinstance(atom, Concept | Phrase):
            return []
        words = words_of(atom)
        if not any(normalize_name(word.text).partition(" ")[0] in self._lengths for word in words):
            return []
        spans, taken = [], set[int]()
        for length in range(len(words), 0, -1):
            for start in range(len(words) - length + 1):
                run = words[start : start + length]
                if taken.intersection(range(start, start + length)) or (length > 1 and any(w.negated for w in run)):
                    continue
                name = normalize_name(" ".join(word.text for word in run))
                is_glue = name in _SMALL_WORDS and not run[0].apart and start + length < len(words)  # `a cat`
                if is_rule := name in self.typed and name != own and not is_glue:
                    spans.append((start, start + length, name))
                is_joined = length > 1 and not any(word.apart for word in run[:-1])
                if is_rule or (is_joined and (self.lexicon.is_label(name) or is_compound(name) or known_noun(name))):
                    taken.update(range(start, start + length))
        return sorted(spans)

    def _in_words(self, atom: Atom, spans: Sequence[tuple[int, int, str]], meaning: Meaning) -> Expression:
        """Return a run of words with the rules in it written out: as nouns, as attributes, or as facts beside it."""
        words = words_of(atom)
        choices: list[list[list[Word]]] = [[[word]] for word in words]
        beside = []
        for start, end, name in spans:
            rule, following = signed(meaning(name), not words[start].negated), words[end : end + 1]
            before = [word.text.lower() for word in words[:start]]
            is_described = _AFTER_NOUN.isdisjoint(before) and not any(map(is_verb, before[1:]))
            is_noun = all(not w.apart and (w.text.lower() in _AFTER_NOUN or is_verb(w.text)) for w in following)
            choices[start:end] = [[[]]] * (end - start)
            if is_noun and self._are_nouns(rule, may_be_placed=is_described and not following):
                choices[start] = [words_of(each) for each in rule.atoms()]
                if start and is_described and not following and before[-1] not in ARTICLES:
                    choices[start - 1] = [_ending_apart(each) for each in choices[start - 1]]
            elif not is_noun and self._are_attributes(rule):
                choices[start] = [words_of(each)[:-1] for each in phrase([rule, Concept("thing")]).atoms()]
            elif self._is_about_the_image(rule, is_noun):
                beside.append(rule)
            else:
                raise self._refusal(name, meaning, atom)
        runs = ([word for part in chosen for word in part] for chosen in _limited(choices))
        return all_of([any_of([_phrase_of(run) for run in runs]), *beside])

    def _are_nouns(self, rule: Expression, may_be_placed: bool) -> bool:
        """Return whether a rule is an OR of things. Only attributes can be put before one such as `dog on sofa`."""
        options = rule.operands if isinstance(rule, Or) else (rule,)
        if not all(isinstance(each, Concept | Phrase) for each in options):
            return False
        bound = map(self._any_name.bind, options)
        return all(each.is_thing or (may_be_placed and isinstance(each, Atom) and bool(each.parts)) for each in bound)

    def _are_attributes(self, rule: Expression) -> bool:
        """Return whether a rule is a Boolean of words of which some are known to be attributes, and none a noun."""
        atoms = self._any_name.bind(rule).atoms()
        others = [atom for atom in atoms if not self.lexicon.is_attribute(atom.name)]
        if any(type(atom) is not Concept for atom in atoms) or any(known_noun(atom.name) for atom in others):
            return False
        return len(others) < len(atoms) or any(self.lexicon.is_label(atom.name) for atom in others)

    def _is_about_the_image(self, rule: Expression, is_noun: bool) -> bool:
        """Return whether a rule can be ANDed with its neighbours: as facts can, and all labels of whole images."""
        if not (self.lexicon.regions or self.lexicon.open_words):
            return True
        return not is_noun and all(atom.needs == "facts" for atom in self._any_name.bind(rule).atoms())

    def _refusal(self, name: str, meaning: Meaning, atom: Atom) -> QueryError:
        return QueryError(
            f"the rule {self.typed[name]!r} cannot stand inside {atom.title!r}, as it means "
            f"{shorten(meaning(name), 80)}: join it to the rest with AND, or give it another name"
        )

    def quoted(self, text: str) -> str:
        """Put quotes round each name that stands alone and has an operator or a mark in it: `horses and riders`."""
        if not self._marked:
            return text
        pattern = f"{_BEFORE_NAME}({self._marked}){_AFTER_NAME}|{_QUOTED}"
        return re.sub(pattern, lambda found: found[1] + quote(found[2]) if found[2] else found[0], text, flags=re.I)

    @cached_property
    def _marked(self) -> str:
        names = (name.split() for name in sorted(self.typed.values(), key=len, reverse=True))
        return "|".join(" +".join(map(re.escape, words)) for words in names if any(quote(w) != w for w in words))

    def misspelt(self, tokens: Sequence[Token], own: str = "") -> Iterator[tuple[Slip, str]]:
        """Yield each run of bare words that is almost a rule's name, and is no label or known noun, with that rule."""
        at, longest = 0, max(self._lengths.values(), default=0)
        while at < len(tokens):
            words: list[str] = []
            for token in tokens[at : at + longest]:
                if token.type != "WORD" or (at and tokens[at - 1].type == "_EQUALS"):
                    break
                words.append(str(token))
            while words and not self.lexicon.is_name(text := " ".join(words)):
                if (name := self._close_to(normalize_name(text))) and name != own:
                    note = f"{text!r} is searched as a word, not as the rule {self.typed[name]!r}"
                    span = tokens[at].start_pos or 0, tokens[at + len(words) - 1].end_pos or 0
                    yield Slip(*span, quote(self.typed[name]), note, is_typo=True), self.typed[name]
                    break
                words.pop()
            at += len(words) or 1

    def _close_to(self, text: str) -> str | None:
        for name in (name for shorter in _deletions(text) for name in self._by_deletion.get(shorter, ())):
            is_long = len(name) >= 8 or (len(name) >= 4 and name[0] == text[0] and is_one_letter_from(text, name))
            if is_long or (len(name) >= 3 and is_one_letter_from(text, name) and text.isalpha() and not is_word(text)):
                return None if known_noun(text) or self.lexicon.find(text) else name
        return None

    @cached_property
    def _by_deletion(self) -> dict[str, list[str]]:
        """The names under what is left of them without any one letter, which their typos share."""
        found = defaultdict(list)
        for name in self.typed:
            for shorter in _deletions(name):
                found[shorter].append(name)
        return found


def _deletions(text: str) -> list[str]:
    return [text, *(text[:at] + text[at + 1 :] for at in range(min(len(text), 60)))]


def _inner(atom: Atom) -> list[Expression]:
    """Return the queries that an atom such as a count is made of."""
    return [each for each in atom._arguments() if isinstance(each, Expression)]


def _ending_apart(words: list[Word]) -> list[Word]:
    return [*words[:-1], *(word._replace(apart=True) for word in words[-1:])]


def _limited(choices: list[list[list[Word]]]) -> Iterator[tuple[list[Word], ...]]:
    for count, chosen in enumerate(product(*choices)):
        if count == 10_000:
            raise LimitError("the rules in one phrase expand past the limit of 10,000 phrases")
        yield chosen


def _phrase_of(words: list[Word]) -> Expression:
    """Return the phrase of some words. Where they have lost their object, those that are negated stand alone."""
    if words and not words[-1].negated:
        return from_words(words)
    return all_of([signed(Concept(word.text), not word.negated) for word in words])
