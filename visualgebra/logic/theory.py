"""What a vocabulary adds to logic: what a phrase says of its words, and which values exclude each other."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import cache, reduce
from typing import Any, Protocol

from visualgebra.errors import LimitError, QueryError
from visualgebra.language import expression as ast
from visualgebra.language.expression import Atom, Concept, Expression, Phrase, Query, all_of, any_of
from visualgebra.language.names import name_key
from visualgebra.logic.ranges import fact_of

MAX_ATTRIBUTES = 4  # on one object among several: each shorter phrase is a variable too

_Literals = frozenset[tuple[Concept, bool]]  # attributes, each with whether the object has it


class Gate(Phrase):
    """A phrase's own variable: whether it holds, where its words and the shorter phrases leave that open."""

    __slots__ = ()

    def __init__(self, *words: str, **marks: Any) -> None:
        super().__init__(*words, **marks)
        object.__setattr__(self, "key", f"{self.key}\0gate")

    def _label(self) -> Any:
        return Gate, super()._label()

    @property
    def phrase(self) -> Phrase:
        return Phrase(*self.words, negated=self.negated)


class Theory:
    """Each atom of a bound query in terms of variables, which are concepts and gates. Unbound, each is its own.

    `columns` gives the single-valued column, if any, of each concept's key. `attributes` and `objects` are the
    labelled concepts with those roles. With `regions`, an image has many objects, and a phrase says that one of
    them is all that it names. Without, a phrase is about the whole image.
    """

    def __init__(
        self,
        columns: Mapping[str, str] | None = None,
        *,
        attributes: Iterable[str] = (),
        objects: Iterable[str] = (),
        regions: bool = False,
    ) -> None:
        self.bound = columns is not None
        self.columns = columns or {}
        self.regions = regions
        self.attributes = set() if regions else set(map(name_key, attributes))
        self.objects = {} if regions else {name_key(name): Concept(name) for name in objects}
        self._through_objects: dict[str, Expression] = {}

    def meaning(self, atom: Atom) -> Expression:
        """What logic needs. On whole images, a phrase of labelled words is just their AND."""
        return self._spell(atom, lambda attribute: attribute, lambda attribute, target: target & attribute)

    def composition(self, atom: Atom) -> Expression:
        """What `neural` and `independent` compose: such a phrase is its object AND its gate."""
        return self._spell(atom, lambda attribute: attribute, _gated)

    def definition(self, atom: Atom) -> Expression:
        """`meaning`, over variables that `exact` takes as independent, apart from the values of one column.

        A gate is the attribute given its object. So that the attribute alone agrees with its phrases, it is the
        gate of whichever object the image shows, and its own classifier only where there is none.
        """

        def pair(attribute: Concept, target: Concept) -> Expression:
            return _gated(attribute, target) if target.key in self.columns else target & self._attribute(attribute)

        return self._spell(atom, self._attribute, pair)

    def parts(self, expression: Expression) -> list[Atom]:
        """The variables in the definitions of a query's atoms."""
        return ast.atoms(ast.replace_atoms(expression, self.definition))

    def gate(self, phrase: Phrase) -> Gate:
        """A phrase's variable, whatever the order of its attributes."""
        return _gate(_literals(phrase), phrase.object)

    def conditional(self, gate: Phrase) -> bool:
        """Whether a gate is a labelled attribute of the whole image, given a labelled object."""
        return len(gate.words) == 2 and name_key(gate.words[0]) in self.attributes and gate.object.key in self.objects

    def label_of(self, variable: Atom) -> Atom:
        """The atom whose truth, where it is known, can stand for a variable's."""
        if not isinstance(variable, Gate):
            return variable
        return Concept(variable.words[0]) if self.conditional(variable) else variable.phrase

    def column(self, variable: Atom) -> Hashable | None:
        """The same for all the variables of which at most one holds, and None for a plain Boolean."""
        if isinstance(variable, Gate) and self.conditional(variable):
            column = self.columns.get(name_key(variable.words[0]))
            return column and (column, variable.object.key)
        return self.columns.get(variable.key)

    def family(self, variable: Atom) -> Hashable:
        """The same for all the variables that constrain each other."""
        return self.column(variable) or fact_of(variable, bound=self.bound) or (variable.key,)

    def _spell(
        self, atom: Atom, alone: Callable[[Concept], Expression], pair: Callable[[Concept, Concept], Expression]
    ) -> Expression:
        if isinstance(atom, Concept) and atom.key in self.attributes:
            return alone(atom)
        if not self.bound or not isinstance(atom, Phrase) or isinstance(atom, Gate):
            return atom
        literals, target = _literals(atom), atom.object
        if any((attribute, not positive) in literals for attribute, positive in literals):
            return ast.FALSE
        if self.regions:
            if len(literals) > MAX_ATTRIBUTES:
                raise LimitError(f"{atom} passes the limit of {MAX_ATTRIBUTES} attributes on one object")
            return _on_one_object(literals, target)

        def single(attribute: Concept) -> Expression:
            if attribute.key in self.attributes and target.key in self.objects:
                return pair(attribute, target)
            return _gated(attribute, target) & self._spell(attribute, alone, pair)

        parts = [ast.signed(single(attribute), positive) for attribute, positive in _ordered(literals)]
        return all_of(list(dict.fromkeys(all_of([target, *parts]).operands)))

    def _attribute(self, attribute: Concept) -> Expression:
        if attribute.key not in self._through_objects:
            objects = list(self.objects.values())
            if all(target.key in self.columns for target in objects):
                other = all_of([*(~target for target in objects), attribute])
                cases = any_of([*(_gated(attribute, target) for target in objects), other])
            else:  # an image may show several, and the first of them decides
                start: Expression = attribute
                cases = reduce(lambda rest, target: _gated(attribute, target) | ~target & rest, objects[::-1], start)
            self._through_objects[attribute.key] = cases
        return self._through_objects[attribute.key]


def _literals(phrase: Phrase) -> _Literals:
    return frozenset((Concept(name), positive) for name, positive in phrase.attributes)


def _ordered(literals: _Literals) -> list[tuple[Concept, bool]]:
    return sorted(literals, key=lambda literal: literal[0].key)


def _gate(literals: _Literals, target: Concept) -> Gate:
    ordered = _ordered(literals)
    negated = [at for at, (_, positive) in enumerate(ordered) if not positive]
    return Gate(*(attribute.name for attribute, _ in ordered), target.name, negated=negated)


def _gated(attribute: Concept, target: Concept) -> Expression:
    return target & Gate(attribute.name, target.name)


def _on_one_object(whole: _Literals, target: Concept) -> Expression:
    """That some object is all of these: the shorter phrases allow it, and they force it or its gate says so.

    A red car is old or it is not. So where there is a red car and no red old one, there is a red one that is not
    old. With up to two attributes, the variables can come out in just the ways that a set of objects can.
    """

    @cache
    def some(literals: _Literals) -> Expression:
        if not literals:
            return target
        allowed, forced = [], []
        for attribute, positive in _ordered(literals):
            rest = literals - {(attribute, positive)}
            allowed.append(some(rest))
            if not positive:
                forced.append(~some(rest | {(attribute, True)}))
            elif not rest:
                allowed.append(attribute)
            elif len(rest) == 1:
                forced.append(~some(frozenset([(attribute, False)])))
        every = ast.And(*allowed, any_of([_gate(literals, target), *forced]))
        return all_of(list(dict.fromkeys(every.operands)))

    return some(whole)


class Given(Protocol):
    """`Labels`, or a fitted `Algebra`."""

    @property
    def vocabulary(self) -> Any: ...


def bind_all(given: Given | None, *queries: Query) -> tuple[Theory, list[Expression]]:
    if given is None:
        return Theory(), [ast.as_expression(query) for query in queries]
    if not hasattr(given, "vocabulary"):
        raise QueryError(f"given= takes Labels or a fitted Algebra, not {type(given).__name__}")
    return given.vocabulary.theory, [given.vocabulary.bind(query) for query in queries]
