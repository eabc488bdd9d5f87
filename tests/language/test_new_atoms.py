"""A new kind of atom needs one class: nothing in the language or the logic lists the kinds."""

import copy

from visualgebra import equivalent, from_sympy, implies, simplify, to_cnf
from visualgebra.labels.vocabulary import Term, Vocabulary
from visualgebra.language.facts import KeywordAtom
from visualgebra.logic.diagram import Diagram

WORDS = Vocabulary([], open_words=True, regions=True)


class Tint(KeywordAtom):
    __slots__ = ()
    keyword = "tint"
    needs = "embeddings"


def test_it_is_read_and_printed():
    reading = WORDS.read('dogs without tint="pale blue"')
    assert [type(atom).__name__ for atom in reading.query.atoms()] == ["Concept", "Tint"]
    assert reading.query.atoms()[1].value == "pale blue" and reading.needs == {"model", "embeddings"}
    assert WORDS.bind(str(reading.query)) == reading.query == copy.deepcopy(reading.query)


def test_a_label_of_its_name_wins():
    bound = Vocabulary([Term("tint=warm", "tint", "warm")]).bind("tint=warm")
    assert not isinstance(bound, Tint) and bound.needs == "model"


def test_the_logic_takes_it():
    warm = Tint("warm")
    assert implies(warm & "dog", warm) and not equivalent(warm, Tint("cold"))
    assert simplify(warm & "dog" | warm) == warm
    assert equivalent(from_sympy((warm ^ "dog").to_sympy()), to_cnf("tint=warm XOR dog"))
    assert list(Diagram(warm, WORDS.theory).atoms.values()) == [warm]
