"""Rules that build on each other."""

import numpy as np
import pytest
import scene_world

from visualgebra import Algebra, QueryError, parse
from visualgebra.scorers.modules.formula import Formula

CONCEPTS = ["zipper", "suede boots", "red", "leather", "heels", "buckle"]


@pytest.mark.parametrize("known", [False, True])
def test_rules_scored_together_equal_each_on_its_own(world, known):
    rules = {"a": "leather AND zipper", "b": "a OR suede boots", "c": "red XOR b", "never": "a AND NOT b"}
    written = {"a": rules["a"], "b": "leather AND zipper OR suede boots"}
    written |= {"c": f"red XOR ({written['b']})", "never": "FALSE"}
    labels = world.truth.select(world.test.ids[:50]) if known else None
    table = world.algebra.tag(world.test, rules, known=labels)
    for name, query in written.items():
        alone = world.algebra.compile(query).predict_proba(world.test)[:, 1]
        if known:
            alone[:50] = labels.truth(query)
        np.testing.assert_allclose(table[name], alone, atol=1e-4)


def test_first_match_wins(world, cli, tmp_path):
    conditions = [f"{CONCEPTS[n % 6]} AND NOT {CONCEPTS[n // 6]}" for n in range(30)]
    lines = [f"r{n}: {own}" + "".join(f" AND NOT r{m}" for m in range(n)) for n, own in enumerate(conditions)]
    (tmp_path / "rules.txt").write_text("\n".join(lines))
    world.test.save(tmp_path / "index")
    world.algebra.save(tmp_path / "model")
    found = cli("tag", tmp_path / "index", tmp_path / "rules.txt", "--model", tmp_path / "model")
    shares = np.array([line.split(",")[1:] for line in found.out.splitlines()[1:]], float)
    any_match = world.algebra.compile(" OR ".join(conditions)).predict_proba(world.test)[:, 1]
    np.testing.assert_allclose(shares.sum(1), any_match, atol=1e-4)


def test_a_chain_of_rules_shares_one_formula(world, monkeypatch):
    sizes, made = [], Formula.run
    monkeypatch.setattr(Formula, "run", lambda self, *given: sizes.append(self.size) or made(self, *given))
    rules = {"r0": "red"} | {f"r{n}": f"{CONCEPTS[n % 6]} AND NOT r{n - 1}" for n in range(1, 300)}
    assert world.algebra.tag(world.test, rules).shape[1] == 301
    assert sizes[0] < 3000


def test_connectives_are_read_before_the_names_of_rules(world):
    rules = {"tall": "boots OR heels", "no frills": "no zipper", "a": "red without tall", "b": "(NOT suede) tall"}
    table = world.algebra.tag(world.test, rules | {"c": "no frills"})
    meant = ["red AND NOT (boots OR heels)", "(boots OR heels) AND NOT suede", "NOT zipper"]
    for name, query in zip("abc", map(parse, meant), strict=True):
        np.testing.assert_allclose(table[name], world.algebra.compile(query).predict_proba(world.test)[:, 1], atol=1e-4)


def test_each_mistake_is_blamed_on_its_own_rule(world):
    with pytest.raises(QueryError, match="2 of the 3 queries cannot run:\n.*'a'.*\n.*'c'"):
        world.algebra.tag(world.test, {"a": "zippr", "b": "a AND red", "c": "b AND bukle"})


def test_tag_gives_the_notes_on_how_each_rule_was_read(monkeypatch, tmp_path):
    scene_world.use_tower(monkeypatch)
    index, _ = scene_world.scenes(20, 0, tmp_path)
    with pytest.warns(UserWarning, match="^pets: .*AND"):
        Algebra().fit(index).tag(index, {"pets": "dog ADN cat"})
