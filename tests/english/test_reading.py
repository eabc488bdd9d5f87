"""Sentences as a newcomer types them, and the one query that each means."""

import json
import subprocess
import sys
from datetime import date
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import queries

from visualgebra import And, Concept, LimitError, Not, QueryError, equivalent, implies, parse, read_query, satisfiable
from visualgebra.english import periods
from visualgebra.english.parsing import parse_english
from visualgebra.labels.vocabulary import Term, Vocabulary
from visualgebra.language.fact_names import FactName
from visualgebra.language.lexicon import ANY_NAME

MEANS = """
red, green or blue car                            => red car OR green car OR blue car
a red or a blue car                               => red car OR blue car
red or dark blue car                              => red car OR "dark blue" car
red, white and blue flag                          => red white blue flag
a red and a blue car                              => red car AND blue car
dog and red or blue car                           => dog AND (red car OR blue car)
neither red nor blue car                          => NOT (red car OR blue car)
dog on a red or blue sofa                         => dog on red sofa OR dog on blue sofa
black or brown bear                               => "black bear" OR "brown bear"
sunny or cloudy day                               => "sunny day" OR "cloudy day"
happy or sad faces                                => "happy faces" OR "sad faces"
red OR blue car                                   => red OR blue car
orange or apple                                   => orange OR apple
salt and pepper shaker                            => salt AND "pepper shaker"
a or b and c                                      => a OR b AND c
a or b AND c without d                            => a OR b AND c AND NOT d
cat on a sofa or bed                              => cat on sofa OR cat on bed
cat on a sofa or dog                              => cat on sofa OR dog
cat or dog on a sofa                              => cat on sofa OR dog on sofa
cat on or under a table                           => cat on table OR cat under table
cup left or right of a laptop                     => cup left of laptop OR cup right of laptop
cat on a sofa or under a table                    => cat on sofa OR cat under table
dog running or swimming                           => dog running OR dog swimming
a red car and a blue one                          => red car AND blue car
red coloured car                                  => red car
red things                                        => object[red]
not only dogs but also people                     => dogs AND people
no cats only dogs                                 => NOT cats AND dogs
animals besides dogs                              => animals AND NOT dogs
couple of cats                                    => count(cats) = 2
a red dog in the top-right corner                 => red dog[x > 0.5 AND y < 0.5]
person on the left and nobody on the right        => person[x < 0.5] AND NOT person[x > 0.5]
two dogs at the bottom of the picture             => count(dogs[y > 0.5]) = 2
cup on the left of a laptop                       => cup left of laptop
boots but not hiking boots                        => boots AND NOT "hiking boots"

can you show me some pictures of cats?            => cats
I want to see all the photos of my dog            => dog
which photos have dogs in them                    => dogs
are there any pictures of boats?                  => boats
get me the ones with pizza, please                => pizza
a photo of a dog or a photo of a cat              => dog OR cat
photos taken at night                             => night
dog photos                                        => dog
let me see the dog pictures                       => dog
photos having a dog or maybe a cat                => dog OR cat
people having dinner                              => people having dinner
dogs only                                         => dogs
show me everything                                => TRUE
show jumping                                      => "show jumping"
picture frame                                     => "picture frame"
wall with pictures                                => wall AND pictures
man taking photos                                 => man taking photos
photo AND cat                                     => photo AND cat
black & white photos                              => "black and white"
dogs in black and white                           => dogs AND "black and white"

photos that do not have dogs                      => NOT dogs
pictures that aren't blurry                       => NOT blurry
streets where there are no cars                   => streets AND NOT cars
black and white                                   => "black and white"
not black and white                               => NOT "black and white"
red, black and white                              => red AND black AND white
car that is black and white                       => black white car
(black and white) dog                             => black white dog
groups of three or more people                    => count(people) >= 3
a group of 3+ people with a dog                   => count(people) >= 3 AND dog
group of people                                   => group of people
table for two or more people                      => "table for two or more people"
car with nobody near                              => car AND NOT person
car without people nearby in 2019                 => car AND NOT people AND taken = 2019
nobody near the car                               => NOT person near the car
rooms with nobody in them                         => rooms AND NOT person
street without a single car                       => street AND NOT car
man who isn't wearing a hat                       => man AND NOT man wearing a hat
car that is red                                   => red car
car that is red but not old                       => red (NOT old) car
cats or dogs that are black                       => black cats OR black dogs
dog on a sofa that is red                         => dog on red sofa
dog that is on a sofa                             => dog on sofa
animals that are not dogs                         => animals AND NOT dogs
dogs, except the black ones                       => dogs AND NOT black dogs
street free of cars                               => street AND NOT cars
pictures that never show people                   => NOT people
dog with out a cat                                => dog AND NOT cat
food other than pizza                             => food AND NOT pizza
dog without a leash on the beach                  => dog AND NOT leash AND dog on the beach
dog without cat but with bird                     => dog AND NOT cat AND bird
dog with a hat or without a leash                 => dog AND (hat OR NOT leash)
no cars, buses or trucks                          => NOT (cars OR buses OR trucks)
no people, beach                                  => NOT people AND beach
dog (no cats)                                     => dog AND NOT cats
not both cat and dog                              => NOT (cat AND dog)
cat, dog or bird but not both                     => EXACTLY 1 OF (cat, dog, bird)
beach and either cat or dog                       => beach AND (cat OR dog)
cat and/or dog                                    => cat OR dog
cat or dog -person -"hot dog"                     => (cat OR dog) AND NOT person AND NOT "hot dog"
dog -red car beach                                => dog AND NOT red car AND beach
dog +leash; beach                                 => dog AND leash AND beach

boots under $100                                  => boots AND price < $100
price from 10 to 20                               => price >= 10 AND price <= 20
dog with a width of at least 100                  => dog AND width >= 100
width not between 200 and 100                     => NOT (width >= 100 AND width <= 200)
width 100 or more                                 => width >= 100
dog without cat width < 100                       => dog AND NOT cat AND width < 100
boots without zipper and brand=Acme               => boots AND NOT zipper AND brand=Acme
dog width under 100 or cat                        => dog AND width < 100 OR cat
height above 300 and below 600                    => height > 300 AND height < 600
width more than 100 but less than 200             => width > 100 AND width < 200
dog width < 100 or over 500                       => dog AND width < 100 OR width > 500
width over 100 and more than 2 dogs               => width > 100 AND count(dogs) >= 3
width over 100 and under $5                       => width > 100 AND price < $5
width 100-200                                     => width >= 100 AND width <= 200
children under 5                                  => children under 5
dog in 2018 and 2019                              => dog AND (taken = 2018 OR taken = 2019)
dog in 2018, 2019                                 => dog AND (taken = 2018 OR taken = 2019)
dogs or cats in 2018                              => (dogs OR cats) AND taken = 2018
dog in 2018 or cat in 2019                        => dog AND taken = 2018 OR cat AND taken = 2019
dog without cat in 2018                           => dog AND NOT cat AND taken = 2018
photos not taken in 2020                          => NOT taken = 2020
beach 2019                                        => beach AND taken = 2019
2019 photos of dogs                               => taken = 2019 AND dogs
on June 15, 2024                                  => taken = 2024-06-15
December 25, 2022                                 => taken = 2022-12-25
dec 2022                                          => taken = 2022-12
Monday 3 June 2024                                => taken = 2024-06-03
tuesday 2024                                      => tuesday AND taken = 2024
early 2020                                        => taken >= 2020-01 AND taken <= 2020-04
between November and February 2023                => taken >= 2022-11 AND taken <= 2023-02
between 2020 and 2018                             => taken >= 2018 AND taken <= 2020
photos from the 1990s                             => taken >= 1990 AND taken <= 1999
dogs 2020 or later                                => dogs AND taken >= 2020
winter 2023                                       => taken >= 2023-12 AND taken <= 2024-02
last summer                                       => taken >= 2023-06 AND taken <= 2023-08
this summer                                       => taken >= 2024-06 AND taken <= 2024-08
dog last week                                     => dog AND taken >= 2024-07-01 AND taken <= 2024-07-07
in the last 30 days                               => taken >= 2024-06-11 AND taken <= 2024-07-10
before last year                                  => taken < 2023
since yesterday                                   => taken >= 2024-07-09
two months ago                                    => taken = 2024-05
dogs in October                                   => dogs AND taken = 2023-10
dog in summer                                     => dog in summer
may flowers                                       => "may flowers"
"2018"                                            => "2018"

the two black and white cows                      => count(black white cows) = 2
two or three dogs                                 => count(dogs) >= 2 AND count(dogs) <= 3
3+ people                                         => count(people) >= 3
two people or more                                => count(people) >= 2
more than 2 but fewer than 5 people               => count(people) >= 3 AND count(people) <= 4
no more than two sheep                            => count(sheep) <= 2
dog without cat and at least two people           => dog AND NOT cat AND count(people) >= 2
three people riding horses                        => count(people) = 3 AND people riding horses
at least two of (cat, dog, bird)                  => AT LEAST 2 OF (cat, dog, bird)
a couple of dogs                                  => count(dogs) = 2
more than a dozen people                          => count(people) >= 13
several people                                    => count(people) >= 2
at least a dog                                    => count(dog) >= 1
two piece suits                                   => "two piece suits"
one way sign                                      => "one way sign"
747 airplanes                                     => "747 airplanes"
laptop on the right of the cup                    => laptop right of cup
the cat is on top of a car                        => cat on car
boat in the distance                              => distant boat
"""
OFFERS = """
car with nobody near                              => car[NOT near person]
dog with people nearby                            => dog[near people]
black and white                                   => black AND white
red car or bus                                    => red car OR red bus
red and blue cars                                 => red cars AND blue cars
cat or dog and width < 100                        => (cat OR dog) AND width < 100
cat, dog                                          => cat OR dog
no cats and dogs                                  => NOT (cats OR dogs)
dog with cat or bird                              => dog AND cat OR bird
cat with hat or dog without leash                 => cat AND hat OR dog AND NOT leash
two dogs                                          => count(dogs) >= 2
1967 mustang                                      => mustang AND taken = 1967
dog from DSC_0042                                 => dog AND path=*DSC_0042*
img 3510                                          => path=*img*3510*
dogAND cat                                        => dog AND cat
black & white cat                                 => black white cat
dog yet no cat                                    => dog AND NOT cat
cat/dog                                           => cat OR dog
dogs vs cats                                      => dogs OR cats
dog nad cat                                       => dog AND cat
dog AN cat                                        => dog AND cat
dog exept cat                                     => dog AND NOT cat
perro y gato                                      => perro AND gato
chien sans chat                                   => chien AND NOT chat
non-red car                                       => (NOT red) car
dog AND NOT persn                                 => dog AND NOT person
dgo at sunest                                     => dog at sunset
"""


def pairs(table):
    return [tuple(side.strip() for side in line.split("=> ")) for line in table.splitlines() if line]


@pytest.fixture(autouse=True)
def _one_wednesday(monkeypatch):
    monkeypatch.setattr(periods, "today", lambda: date(2024, 7, 10))


@pytest.mark.parametrize(("typed", "means"), pairs(MEANS))
def test_what_a_sentence_means(typed, means):
    reading = read_query(typed)
    assert str(reading.query) == means
    for query in (reading.query, *reading.alternatives):
        assert read_query(str(query)).query == query == read_query(query).query


@pytest.mark.parametrize(("typed", "offered"), pairs(OFFERS))
def test_what_else_it_may_mean(typed, offered):
    assert offered in map(str, read_query(typed).alternatives)


@pytest.mark.parametrize(
    "text",
    ["a or b and c", "dog AND NOT cat", "red car without people", "colour selfie", "Yosemite", "red OR blue car"],
)
def test_a_clear_text_gets_no_remarks(text):
    reading = read_query(text)
    assert (reading.alternatives, reading.notes) == ([], [])


def test_a_guessed_date_is_said():
    assert read_query("last summer").notes == ["'last summer' was taken as 2023-06 to 2023-08"]


@pytest.mark.parametrize("name", ["sentences.jsonl", "operators.jsonl"])
def test_shared_sentences(shared, name):
    for line in (shared / "cases" / name).read_text(encoding="utf-8").splitlines():
        case = json.loads(line)
        reading = read_query(case["typed"])
        found = [reading.query] if "means" in case else [reading.query, *reading.alternatives]
        assert any(equivalent(query, case.get("means") or case["offers"]) for query in found), case


def labelled(*names, **options):
    roles = {"leather": "attribute", "patent leather": "attribute", "boots": "object"}
    terms = [Term(name, "style" if name in ("ankle", "knee") else name, role=roles.get(name)) for name in names]
    return SimpleNamespace(vocabulary=Vocabulary(terms, **options))


@pytest.mark.parametrize(
    "name",
    ["no entry", "two door", "show me", "2018", "in 2018", "photos", "width over 100", "wow?", "is", "last summer"],
)
def test_a_label_wins_over_every_everyday_form(name):
    given = labelled(name, "dog")
    assert read_query(name, given).query == Concept(name)
    assert read_query(f"dog without {name}", given).query == Concept("dog") & ~Concept(name)
    assert read_query(And("dog", f"dog AND {name}"), given).query.operands[-1] == Concept(name)


def test_labels_share_a_noun_by_their_roles_and_columns():
    given = labelled("leather", "patent leather", "boots", "ankle", "knee")
    assert str(read_query("patent leather or leather boot", given).query) == '"patent leather" boot OR leather boot'
    assert str(read_query("ankle or knee boots", given).query) == "ankle AND boots OR knee AND boots"


def test_a_date_or_an_amount_goes_to_the_fact_that_is_named():
    given = labelled("boots", facts=[FactName("date added", "date"), FactName("heel height", "number")])
    query = read_query("boots date added last year with heel height between 2 and 3 inches", given).query
    assert str(query) == 'boots AND "date added" = 2023 AND "heel height" >= 2 AND "heel height" <= "3 inches"'
    query = read_query("date added after 2018 and before 2020", given).query
    assert str(query) == '"date added" > 2018 AND "date added" < 2020'


def test_an_error_offers_what_would_bind():
    with pytest.raises(QueryError, match="did you mean: leather AND boots"):
        read_query("leather ADN boots", labelled("leather", "boots"))


def test_an_index_brings_the_names_of_its_files_and_folders():
    index = SimpleNamespace(ids=["Summer trip/beach.jpg", "2020/Rome/a.jpg"], fact_values=dict)
    offered = {text: list(map(str, read_query(text, index=index).alternatives)) for text in ("dog in rome", "dog")}
    assert offered == {"dog in rome": ["dog AND path=*rome"], "dog": []}
    assert str(read_query("summer trip", index=index).alternatives[0]) == 'path="summer trip"'
    assert str(read_query("beach", index=index).alternatives[0]) == "path=*beach.*"


def test_every_function_reads_the_same_way():
    assert equivalent("dog without sofa", "dog AND NOT sofa") and not satisfiable("bird without bird")
    assert implies("price under 50", "price < 100")
    assert equivalent(Not("red or blue car") & "dog -cat", "NOT red car AND NOT blue car AND dog AND NOT cat")
    assert equivalent(parse("two dogs"), "count(dog) = 2")
    assert parse("red or blue car") == parse("red OR blue car")


@given(queries(["a", "b", "red hat", '"x y"', "price < 5", "count(dog) > 1", "(NOT red) hat", '"with"', '"2018"']))
def test_the_formal_language_reads_as_it_parses(query):
    text = str(query)
    everyday = text.replace(" OR ", " | ").replace(" AND ", " and ")
    assert parse_english(text, ANY_NAME).tree == query == parse_english(everyday, ANY_NAME).tree


WORDS = """dog cats red black a the and or not no , with without but that is on left of two more than photos show me in
    2018 width over between running ( ) AND NOT -cat "x" both either ! nobody ones"""


@given(st.lists(st.sampled_from(WORDS.split()), max_size=9).map(" ".join))
def test_any_text_is_read_or_raises_our_error(text):
    try:
        reading = read_query(text)
    except QueryError as error:
        assert "truth value" not in str(error)
    else:
        assert reading.query not in reading.alternatives


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("dog that is", "nothing after 'that is'"),
        ("dog but not both", "needs two alternatives"),
        ("at least 2 of cat, dog, bird", "put the list in brackets"),
        ("dog in a (NOT red) car", "NOT cannot stand inside"),
        ("leather (boots AND hat)", r"only OR may stand inside a phrase.*column 16"),
        (", dog", "nothing before the comma"),
    ],
)
def test_a_mistake_is_named(text, message):
    with pytest.raises(QueryError, match=message):
        read_query(text)


def test_a_long_run_of_words_is_refused_before_it_is_parsed():
    with pytest.raises(LimitError, match=r"limit of 64 words \(column 769\)"):
        read_query("dog " * 20_000)
    assert read_query("dog" + " without cat" * 5_000).query.operands[-1] == ~Concept("cat")


def test_reading_needs_neither_torch_nor_numpy():
    code = "import sys, visualgebra; visualgebra.read_query('two boots last week without persn')"
    code += "; assert not {'torch', 'numpy', 'sympy'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    "text", ["no animals except dogs", "people but no animals other than horses", "nobody besides Ann"]
)
def test_an_exception_to_a_no_is_refused_and_not_left_out_too(text):
    with pytest.raises(QueryError, match="after 'no' cannot be searched"):
        read_query(text)
