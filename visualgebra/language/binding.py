"""Binding: matching the words of a query's atoms to labels, facts, relations and unlabelled words."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from visualgebra.errors import LimitError, QueryError
from visualgebra.language.attribute_words import BOX_FLAGS, FRAMING, is_attribute_word
from visualgebra.language.conditions import (
    ANY_OBJECT,
    ANY_OBJECT_WORDS,
    CONTACTS,
    MEASURES,
    Measure,
    Partner,
    conditioned,
)
from visualgebra.language.descriptions import Description, nouns_in
from visualgebra.language.expression import FALSE, Atom, Concept, Expression, Phrase, all_of, replace_atoms, signed
from visualgebra.language.facts import Comparison
from visualgebra.language.lexicon import ANY_NAME, Lexicon, Term
from visualgebra.language.names import CONNECTIVE_WORDS, normalize_name, quote
from visualgebra.language.nouns import concept_key, known_noun
from visualgebra.language.phrases import MAX_PHRASE_WORDS, joined, split_names, split_relation
from visualgebra.language.relations import Placement
from visualgebra.language.word_groups import is_function_word, is_quoted
from visualgebra.language.words import Word, words_of

_IMAGE_FILE = re.compile(r"(?i)\.(jpe?g|png|webp|gif|bmp|tiff?|hei[cf]|avif)$")
_HOW_MANY = re.compile(r"(?i)no|both|many|several|two|three|four|five|six|seven|eight|nine|ten|[0-9]+")
_COMPARISON = re.compile("[<>≤≥≠＜＞＝]")
_PATH = re.compile(r"[/\\*]")
_MOST_COMPARED = 50  # unlabelled names that are compared with every label, which is slow


class Binder:
    """Binds the atoms of one query to a `lexicon`, and gathers the `notes` on how they were read."""

    def __init__(self, lexicon: Lexicon) -> None:
        self.lexicon = lexicon
        self.notes: dict[str, None] = {}
        self._compared = 0
        self._bound: dict[tuple[Word, ...], Expression] = {}

    def bind(self, expression: Expression) -> Expression:
        """Return the query in the lexicon's own names."""
        return replace_atoms(expression, lambda atom: atom.bind(self))

    def comparison(self, comparison: Comparison) -> Expression:
        """Return a comparison that was bound before, checked against this lexicon's facts."""
        return self.lexicon.facts.rebind(comparison)

    def label(self, name: str) -> Concept | None:
        """Return the label of this whole name, if there is one."""
        return Concept(self._term(name, None, name).name) if self.lexicon.is_label(name) else None

    def thing(self, atom: Atom) -> Expression:
        """Return the noun or phrase that an atom's words name, where they are counted or placed."""
        if not isinstance(atom, Concept | Phrase):
            return atom.bind(self)
        *leading, last = split_names(_checked(atom), self.lexicon)
        if not self._is_any_object(last.text):
            return self._phrase(_checked(atom), describing=False)
        return conditioned(ANY_OBJECT, self._attributes(leading, ANY_OBJECT)) if leading else ANY_OBJECT

    def _is_any_object(self, name: str) -> bool:
        return name.lower() in ANY_OBJECT_WORDS and not (self.lexicon.is_name(name) or self.lexicon.find(name))

    def of_one_object(self, atom: Atom, noun: Expression) -> Expression:
        """Return what an atom means in the brackets after a bound `noun`."""
        if isinstance(atom, Measure | Partner):
            if self.lexicon.is_label(atom.text):
                return self._attributes([Word(atom.text)], noun)
            return self._partner(atom) if isinstance(atom, Partner) else atom
        words = _checked(atom)
        for text in (word.text for word in words if not word.apart):
            if text.lower() in CONNECTIVE_WORDS and not self.lexicon.longest_name_with(text):
                raise QueryError(f"brackets take AND, OR and NOT, not {text!r}, as in person[NOT overlaps helmet]")
        first, has_number = words[0], any(word.text.lstrip(".")[:1].isdigit() for word in words)
        if has_number and not first.apart and first.text.lower() in MEASURES and not self._is_in_name(first):
            raise QueryError(f"brackets compare {first.text} by a sign, as in [{first.text} > 0.2], not by words")
        return self._attributes(split_names(words, self.lexicon), noun)

    def _partner(self, atom: Partner) -> Partner:
        first, *rest = words_of(atom.other) if isinstance(atom.other, Phrase) else [Word("")]
        if rest and not first.apart and _HOW_MANY.fullmatch(first.text) and not self._is_in_name(first):
            raise QueryError(
                f"{atom.relation!r} takes one thing, and cannot say {first.text!r}: "
                f"for none, write person[NOT {atom.relation} car]"
            )
        return Partner(atom.relation, self.thing(atom.other))

    def _is_in_name(self, word: Word) -> bool:
        return bool(self.lexicon.longest_name_with(word.text))

    def _attributes(self, names: Sequence[Word], noun: Expression) -> Expression:
        """Return the AND of some names, each said of one object."""
        literals = []
        for name in names:
            is_measure = _COMPARISON.search(name.text) or name.text.lower() in MEASURES
            if is_measure and not self.lexicon.is_label(name.text):
                fields = f"{', '.join(MEASURES[:-1])} and {MEASURES[-1]}"
                raise QueryError(f"{name.text!r} is no attribute: brackets compare {fields} with a share from 0 to 1")
            if name.text.lower() in CONTACTS and not self.lexicon.is_label(name.text):
                raise QueryError(f"nothing after {name.text!r}: name the other thing, as in person[{name.text} car]")
            term = self._attribute(name.text, True, name.text)
            is_noun = term.role == "object" or (known_noun(name.text) and not self.lexicon.is_attribute(name.text))
            if is_noun and noun != ANY_OBJECT:
                raise QueryError(
                    f"{noun}[{quote(name.text)}] says that one object is both. For two objects, write "
                    f"{noun}[overlaps {quote(name.text)}], or {noun}[overlaps ({quote(name.text)} OR …)]"
                )
            if is_noun and not is_attribute_word(name.text):
                term = self._term(name.text, "object", name.text)
            self._check(name.text, term)
            literals.append(signed(Concept(term.name, typed=self._shown(name.text, term)), not name.negated))
        return all_of(literals)

    def words(self, atom: Atom) -> Expression:
        """Return the labels, facts and unlabelled words that an atom's words name."""
        if self.lexicon is ANY_NAME and type(atom) is Concept and atom.typed == atom.words and _is_own_name(atom.name):
            return atom
        words = _checked(atom)
        if (bound := self._bound.get(words)) is None:
            self._bound[words] = bound = self._with_facts(atom)
            if self.lexicon.takes_any_name and bound is not atom and _is_only_regrouped(words, bound):
                object.__setattr__(bound, "written", atom)
        return bound

    def _with_facts(self, atom: Atom) -> Expression:
        try:
            rest, facts = self.lexicon.facts.split(atom, self.lexicon.columns_of)
        except QueryError:
            if self.lexicon.takes_any_name:  # `width=wide` and `<=50K` may be labels
                return atom
            raise
        if self.lexicon.takes_any_name and not rest and [each.key for each in all_of(facts).atoms()] == [atom.key]:
            return atom
        while rest and rest[-1].negated:  # its object was a fact
            facts.append(~self._phrase([Word(rest.pop().text)]))
        return all_of([self._scene(rest), *facts] if rest else facts)

    def _scene(self, words: Sequence[Word]) -> Expression:
        """Return the relation between two things that some words state, or else their phrase."""
        if found := split_relation(words, self.lexicon):
            first, relation, second = found
            sides = [self._phrase(side, describing=False) for side in (first, second)]
            if all(side.is_thing for side in sides) or not self.lexicon.open_words:
                return Placement(relation, *sides)
        return self._phrase(words)

    def _phrase(self, words: Sequence[Word], *, describing: bool = True) -> Expression:
        """Return a phrase of the last name and those that describe it, ANDed with the other names."""
        *leading, last = split_names(words, self.lexicon)
        is_described = self.lexicon.regions and leading and self._is_any_object(last.text)
        if is_described and all(self.lexicon.is_attribute(word.text) for word in leading):
            return conditioned(ANY_OBJECT, self._attributes(leading, ANY_OBJECT))
        whole = joined(words).text
        head = self._term(last.text, "object" if leading else None, whole)
        if describing and not leading and head.column is None and (nouns := self._nouns_of(last, words)):
            self._check(last.text, head, bounded=True)
            return Description(last.text, nouns)
        is_object = head.role == "object" or (self.lexicon.regions and head.role is None)
        applied: dict[tuple[str, bool], Word] = {}
        others = []
        for word in leading:
            term = self._attribute(word.text, is_object, whole)
            unassigned = self.lexicon.regions and not term.role and is_attribute_word(term.words)
            if is_object and (term.role == "attribute" or unassigned):
                applied.setdefault((term.name, word.negated), word._replace(text=self._shown(word.text, term)))
            else:
                concept = Concept(term.name, typed=self._shown(word.text, term))
                others.append(signed(concept, not word.negated))
                cause = f"{concept} has no operator" if is_object else f"{quote(head.name)} is in no column of objects"
                self.notes[f"{cause}, so {others[-1]} is ANDed with {quote(head.name)}"] = None
            self._check(word.text, term)
        if head.column is None and not self.lexicon.open_words and not applied and head.name not in FRAMING:
            raise self.lexicon.unknown(head.name, head.name)
        self._check(last.text, head)
        if any((name, not negated) in applied for name, negated in applied):
            return FALSE
        target = Concept(head.name, typed=self._shown(last.text, head))
        return all_of([*others, self._applied(applied, target) if applied else target])

    def _applied(self, attributes: dict[tuple[str, bool], Word], target: Concept) -> Phrase:
        """Return a bound phrase. It prints with as few brackets as it needs to read back the same: `(sleeping) cat`."""
        shown = [*attributes.values(), Word(target.typed[0])]
        typed = [word.text for word in shown]
        plain = [at for at, word in enumerate(shown[:-1]) if not word.negated and quote(word.text) == word.text]
        unusual = [at for at in plain if not is_attribute_word(typed[at]) and not self.lexicon.is_label(typed[at])]
        needed = {at for at, word in enumerate(shown) if word.negated or is_quoted(word.text)}
        needed |= {at for at, text in enumerate(typed) if is_function_word(text) and not self.lexicon.is_label(text)}
        for bracketed in ([], unusual, plain, range(len(shown))):
            apart = needed.union(bracketed)
            again = [word._replace(apart=at in apart) for at, word in enumerate(shown)]
            if [name.text for name in split_names(again, self.lexicon)] == typed:
                break
        negated = [at for at, word in enumerate(shown) if word.negated]
        names = [name for name, _ in attributes]
        return Phrase(*names, target.name, negated=negated, typed=typed, apart=apart)

    def _nouns_of(self, name: Word, words: Sequence[Word]) -> list[Concept]:
        """Return the known nouns that a name is about, if it was joined from several unquoted words."""
        texts = name.text.split()
        if len(texts) < 2 or texts != [word.text for word in words[-len(texts) :]] or known_noun(name.text):
            return []
        return nouns_in(name.text, self._noun_named)

    def _noun_named(self, name: str) -> Concept | None:
        """Return the label or the known noun that a picture of `name` must show."""
        for each in filter(None, [name, known_noun(name)]):
            if terms := self.lexicon.find(each):
                return Concept(terms[0].name) if len(terms) == 1 and not terms[0].problem else None
        return Concept(noun) if (noun := known_noun(name)) else None

    def _shown(self, typed: str, term: Term) -> str:
        """Return how a name is printed: in a label's own spelling if it is one, and otherwise as it was typed."""
        return term.name if term.column is not None and self.lexicon.is_label(typed) else typed

    def _attribute(self, name: str, of_object: bool, whole: str) -> Term:
        lexicon = self.lexicon
        can_be_colour = lexicon.open_words or (lexicon.regions and lexicon.is_label(name))
        if of_object and can_be_colour and normalize_name(name) in lexicon.homonyms:
            return Term(normalize_name(name), role="attribute")  # the colour, even if the fruit is a label
        return self._term(name, "attribute" if of_object else None, whole, is_noun=False)

    def _term(self, name: str, role: str | None, whole: str, *, is_noun: bool = True) -> Term:
        """Return the label or the word that a name stands for. Only a noun has a plural and synonyms."""
        lexicon, has_forms = self.lexicon, is_noun or is_attribute_word(name)
        options = lexicon.find(name) if has_forms else lexicon.lookup(name)
        if len(options) > 1 and role is not None:
            options = [term for term in options if term.role == role][:2] or options
        if len(options) > 1:
            raise QueryError(f"{name!r} is ambiguous: write {' or '.join(quote(term.name) for term in options)}")
        if options and options[0].problem and role == options[0].role == "object" and lexicon.has_vector(name):
            options = []  # too few labels are no worse than none
        if options and options[0].problem:
            close = ", ".join(map(quote, lexicon.nearest_usable(name)))
            raise QueryError(f"the query cannot run: {options[0].problem}{close and f'. Nearest usable: {close}'}")
        if options:
            return options[0]
        plain = normalize_name(name) or name
        key = concept_key(name) if has_forms else plain
        if (lexicon.open_words and "=" not in name) or (lexicon.regions and key in FRAMING | BOX_FLAGS):
            return Term(plain if lexicon.is_label(key) else key, role=role)  # `oranges` beside a label for the colour
        if lexicon.takes_any_name:
            return Term(name, role=role)
        if role == "object" and lexicon.has_vector(name):
            return Term(plain, role=role)
        raise lexicon.unknown(name, whole)

    def _check(self, name: str, term: Term, *, bounded: bool = False) -> None:
        """Refuse, or add a note on, a name that is searched by its words but was likely meant otherwise."""
        if term.column is None and not self.lexicon.takes_any_name:
            self.notes.update(dict.fromkeys(self._doubts(name, bounded)))

    def _doubts(self, name: str, bounded: bool) -> Iterator[str]:
        if _IMAGE_FILE.search(name):
            raise QueryError(f"{name!r} looks like a file: for images like it, write {quote('like=' + name)}")
        if _COMPARISON.search(name):
            raise QueryError(f"{name!r} looks like a comparison, but of no known fact: write one as price < 100")
        if "[" in name or " overlaps " in name:
            yield f"{name!r} is searched as words: write a condition as in person[overlaps bicycle]"
        if _PATH.search(name):
            yield f"{name!r} is searched as words: for the files under a path, write {quote('path=' + name)}"
        self._compared += 1
        if self._compared > _MOST_COMPARED:
            return
        text = normalize_name(name)
        for part in dict.fromkeys([text] if bounded else [text, *text.split()]):  # a description does use its labels
            if label := self.lexicon.label_close_to(part):
                yield f"{name!r} is searched by its words, not by the label {quote(label)}"
                return


@lru_cache(maxsize=4096)
def _is_own_name(name: str) -> bool:
    """Return whether one word, with no labels at hand, is bound to the concept of just that name, as most are."""
    bound = Binder(ANY_NAME)._with_facts(Concept(name))
    return name.isalnum() and type(bound) is Concept and bound.words == bound.typed == (name,)


def _is_only_regrouped(words: Sequence[Word], bound: Expression) -> bool:
    """Return whether binding only grouped these bare words, which labels might group in another way."""
    same = bound.is_thing and isinstance(bound, Atom) and " ".join(bound.typed) == joined(words).text
    return same and not any(word.apart for word in words)


def _checked(atom: Atom) -> tuple[Word, ...]:
    if len(atom.words) > MAX_PHRASE_WORDS:
        raise LimitError(f"a phrase passes the limit of {MAX_PHRASE_WORDS} words")
    return tuple(words_of(atom))
