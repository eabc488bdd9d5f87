"""`lint` and `diff`, against truth tables."""

import json
from itertools import permutations, product

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from visualgebra import Rules, equivalent, parse

NAMES = "pqst"
ROWS = [dict(zip(NAMES, row, strict=True)) for row in product([False, True], repeat=len(NAMES))]
OPERATORS = st.sampled_from(["AND", "OR", "XOR", "AND NOT"])
FORMULAS = st.recursive(
    st.sampled_from(NAMES), lambda each: st.builds("({} {} {})".format, each, OPERATORS, each), max_leaves=4
)


def matched(query, assumed):
    query, assumed = parse(query), [parse(each) for each in assumed]
    return {at for at, row in enumerate(ROWS) if query.evaluate(row) and all(each.evaluate(row) for each in assumed)}


def shown(example, assumed):
    """Return the rows that an example describes."""
    if example == "nothing":
        example = "NOT (p OR q OR s OR t)"
    return matched("TRUE" if example == "anything" else example, assumed)


def rows_of(frame):
    return {tuple(row[:3]) for row in frame.to_numpy().tolist()}


@settings(max_examples=60)
@given(st.lists(FORMULAS, min_size=2, max_size=7), st.lists(FORMULAS, max_size=1))
def test_lint_against_truth_tables(queries, assumed):
    assume(everything := matched("TRUE", assumed))
    sets = {f"r{at}": matched(query, assumed) for at, query in enumerate(queries)}
    wanted = {(name, "always" if rows else "never", None) for name, rows in sets.items() if rows in (set(), everything)}
    live = [name for name, rows in sets.items() if rows not in (set(), everything)]
    for name, other in permutations(live, 2):
        if sets[name] < sets[other] or not sets[name] & sets[other]:
            wanted.add((name, "implies" if sets[name] < sets[other] else "excludes", other))
    firsts = {name: next(other for other in live if sets[other] == sets[name]) for name in live}
    wanted |= {(name, "same as", first) for name, first in firsts.items() if first != name}
    found = Rules(dict(zip(sets, queries, strict=True)), assume=assumed).lint()
    assert rows_of(found) == wanted
    for rule, _, other, example in found[found["finding"] == "implies"].to_numpy():
        assert set() < shown(example, assumed) <= sets[other] - sets[rule]


@given(FORMULAS, FORMULAS, st.lists(FORMULAS, max_size=1))
def test_diff_against_truth_tables(old, new, assumed):
    assume(matched("TRUE", assumed))
    before, after = matched(old, assumed), matched(new, assumed)
    found = Rules({"it": old}, assume=assumed).diff(Rules({"it": new}, assume=assumed)).to_numpy().tolist()
    change = "wider" if before < after else "narrower" if after < before else "changed"
    assert [row[1] for row in found] == ([] if before == after else [change])
    for _, _, example in found:
        assert set() < shown(example, assumed) <= before ^ after
        signs = product(*([name, f"NOT {name}", "TRUE"] if name in old + new else ["TRUE"] for name in NAMES))
        lengths = (
            4 - cube.count("TRUE")
            for cube in signs
            if set() < (rows := matched(" AND ".join(cube), assumed))
            and (rows <= before - after or rows <= after - before)
        )
        assert example in ("nothing", "anything") or example.count(" AND ") + 1 == min(lengths)


def test_an_example_does_not_list_all_that_is_false():
    words = [f"w{n}" for n in range(32)]
    found = Rules({"any": " OR ".join(words)}).diff({"any": " OR ".join([*words, "bird"])})
    assert found.to_numpy().tolist() == [["any", "wider", "bird, and nothing else"]]


def test_a_change_reaches_the_rules_that_build_on_it():
    old = Rules({"pets": "dog OR cat", "alone": "pets AND NOT person", "gone": "car", "same": "NOT (bus OR van)"})
    new = Rules({"Same": "no buses AND no vans", "alone": "pets AND NOT person", "pets": "dog", "new": "bird"})
    assert old.diff(new).to_numpy().tolist() == [
        ["alone", "narrower", "cat AND NOT dog AND NOT person"],
        ["pets", "narrower", "cat AND NOT dog"],
        ["new", "added", None],
        ["gone", "removed", None],
    ]


def test_a_change_of_the_assumptions():
    old = Rules({"pets": "dog", "cars": "car"}, assume=["day -> NOT night", "rain -> wet"])
    new = Rules({"pets": "dog", "cars": "car"}, assume=["day NAND night", "sun -> day", "puppy IS A dog"])
    assert old.diff(new).to_numpy().tolist() == [
        ["assume", "added", "NOT sun OR day"],
        ["assume", "removed", "NOT rain OR wet"],
        ["pets", "wider", "puppy AND NOT dog"],
    ]


@pytest.mark.parametrize(
    ("first", "second", "finding"),
    [
        ("price < 50", "price <= 100", "implies"),
        ("price < 50", "price > 100", "excludes"),
        ("count(red dog) >= 3", "two or more animals", "implies"),
        ("person[area > 0.2]", "person[area > 0.1]", "implies"),
        ("object[area > 0.2] AND NOT object[area > 0.3]", "NOT object[area > 0.4]", "implies"),
        ("dog[area > 0.2]", "object[area > 0.1]", "implies"),
        ("dog left of cat", "cat right of dog", "same as"),
        (" AND ".join(f"w{n}" for n in range(20)), "w3 AND w7", "implies"),
    ],
)
def test_lint_knows_what_the_logic_does(first, second, finding):
    assert ("first", finding, "second") in rows_of(Rules({"second": second, "first": first}).lint())


def test_an_unknown_name_unless_it_is_quoted_or_a_noun():
    rules = Rules(
        {"pets": "dog", "coach": "bus", "kites": "kite", "p": "pest", "q": '"pest"', "s": "couch", "t": "red petz"}
    )
    found = rules.lint().query("finding == 'unknown name'").to_numpy().tolist()
    assert found == [["p", "unknown name", "pets", "pest"], ["t", "unknown name", "pets", "petz"]]


def test_the_shared_books(shared):
    for name, case in json.loads((shared / "cases" / "rules.json").read_text()).items():
        rules = Rules.read(shared / "cases" / "rules" / name)
        assert rows_of(rules.lint()) >= set(map(tuple, case["lint"]))
        assert all(equivalent(*pair, given=rules) for pair in case["same"])


def test_the_commands(cli, tmp_path):
    good, same, bad = (tmp_path / name for name in ("good", "same", "bad"))
    good.write_text("pets: dog OR cat\nyoung: puppy\nassume: puppy IS A dog\n")
    same.write_text("assume: puppy IS A dog\nyoung: puppy AND dog\npets: cats or dogs\n")
    bad.write_text("pets: dog AND NOT animal\n")
    result = cli("lint", good, "--format", "csv")
    assert (result.status, result.out.splitlines()) == (
        0,
        ["rule,finding,other,example", "young,implies,pets,dog AND NOT puppy"],
    )
    assert [cli(*line).status for line in (["lint", good, bad], ["diff", good, same], ["diff", good, bad])] == [1, 0, 1]
    assert cli("lint", tmp_path / "missing").status == 2
    assert cli("equiv", "young AND pets", "puppy", "--queries", good).status == 0
    assert cli("normalize", "puppy OR dog", "--queries", good).out == "dog\n"
