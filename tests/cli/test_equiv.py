import pytest
import worlds

from visualgebra import Algebra, Index, Operators, equivalent
from visualgebra.cli.commands import equiv


@pytest.mark.parametrize("source", ["text", "word vectors"])
def test_a_model_accepts_the_words_that_it_does_in_python(world, cli, tmp_path, source):
    if source == "text":
        index = Index.from_embeddings(worlds.shoes(20, seed=0, width=768)[0].embeddings, range(20), backbone="siglip")
        algebra = Algebra(composer=None).fit(index)
    else:
        words = [f"{word} {at} 1 {at % 2}\n" for at, word in enumerate([*worlds.OBJECTS, "loafers"])]
        (tmp_path / "glove.txt").write_text("".join(words))
        operators = Operators(steps=2, word_vectors=tmp_path / "glove.txt")
        algebra = worlds.quick(composer=None, operators=operators).fit(world.index, world.labels)
    algebra.save(tmp_path)
    assert equivalent("suede loafers", "suede loafers AND (suede loafers OR boots)", given=algebra)
    assert (
        cli("equiv", "suede loafers", "suede loafers AND (suede loafers OR boots)", "--model", tmp_path).out
        == "equivalent\n"
    )
    assert cli("equiv", "suede loafers", "boots", "--model", tmp_path).status == 1


@pytest.mark.parametrize("crash", [RecursionError, MemoryError, KeyError])
def test_a_crash_does_not_read_as_not_equivalent(cli, monkeypatch, crash):
    def fail(*_, **__):
        raise crash

    monkeypatch.setattr(equiv, "counterexample", fail)
    result = cli("equiv", "a", "a")
    assert (result.status, result.out) == (70, "")
    assert crash.__name__ in result.err


def test_everyday_text_is_read_as_a_search_reads_it(cli):
    assert cli("equiv", "dog without sofa", "dog AND NOT couches").out == "equivalent\n"
    result = cli("equiv", "dog without persn", "dog AND NOT person")
    assert result.status == 1
    assert result.err.splitlines()[:2] == ["first: dog AND NOT persn", "did you mean: dog AND NOT person"]
