"""Writing a query as SQL through SQLGlot. Names and values are only ever nodes of its tree, and never parsed."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime
from typing import Any

from visualgebra.english.parsing import parse_english
from visualgebra.errors import QueryError, VisualgebraError
from visualgebra.labels.filters.columns import FrameColumn, typed
from visualgebra.labels.filters.conditions import Outcomes, condition, of_date, of_number
from visualgebra.labels.filters.reading import condition_on
from visualgebra.labels.quantities import DATE_NAME
from visualgebra.labels.readers.cells import is_tag_list_name
from visualgebra.language.expression import Atom, Concept, Expression, Phrase, all_of, replace_atoms, signed
from visualgebra.language.facts import Comparison, KeywordAtom
from visualgebra.language.lexicon import ANY_NAME
from visualgebra.language.names import normalize_name
from visualgebra.language.numbers import is_currency, read_number, same_unit, units_in
from visualgebra.language.word_groups import is_function_word
from visualgebra.language.words import words_of

try:
    from sqlglot import Dialect, ErrorLevel, exp
    from sqlglot.errors import UnsupportedError
except ImportError:
    raise VisualgebraError("to_sql needs SQLGlot: pip install 'visualgebra[sql]'") from None

_RELATIONS = {"<": exp.LT, "<=": exp.LTE, ">": exp.GT, ">=": exp.GTE, "=": exp.EQ, "!=": exp.NEQ}
_YES, _NO = ("1", "1.0", "true", "yes"), ("0", "0.0", "false", "no")
_LOOSELY_TYPED = ("sqlite", "mysql")  # these compare a text with TRUE, where others refuse
_WITH_NAN = ("duckdb", "postgres", "spark", "databricks")


def to_sql(query: Expression, dialect: str | None, frame: Any, options: Mapping[str, Any]) -> str:
    """Return the condition of a WHERE clause. A `frame` says what the columns hold."""
    engine = _Sql((dialect or "").lower())
    try:
        generator = Dialect.get_or_raise(engine.dialect).generator(unsupported_level=ErrorLevel.RAISE)
    except ValueError as error:
        raise QueryError(f"{error}".replace("Unknown", "there is no SQL").replace("'.", "'")) from None
    if frame is not None:
        tree = condition_on(typed(frame), query, engine, options)
    elif options:
        raise QueryError(f"{next(iter(options))}= says how to read a frame, so it needs one")
    else:
        words = replace_atoms(parse_english(query, ANY_NAME).tree, _as_words)
        tree = condition(words, lambda atom: _by_name_alone(atom, engine), engine)
    try:
        return str(generator.generate(tree))
    except UnsupportedError as error:
        raise QueryError(f"the query cannot be written in {dialect}: {error}") from None


def _as_words(atom: Atom) -> Expression:
    if not isinstance(atom, Phrase):
        return atom
    if any(is_function_word(word.text) and not word.apart for word in words_of(atom)):
        raise QueryError(f"{atom} is no list of columns: put the name of a column in quotes")
    return all_of([signed(Concept(word.text), not word.negated) for word in words_of(atom)])


def _by_name_alone(atom: Atom, engine: _Sql) -> Outcomes:
    """Return an atom's outcomes where nothing is known of the table: a word is a yes/no column."""
    if not isinstance(atom, Concept):
        raise QueryError(f"{atom} is about a picture, and a row of a table has only tags and facts")
    comparison = atom if isinstance(atom, Comparison) else Comparison.spelled(atom.typed[0])
    if comparison is None:
        return engine.yes_or_no(atom.typed[0], as_text=engine.dialect in _LOOSELY_TYPED)
    name, value = comparison.field, comparison.value
    amount, is_date = read_number(value), comparison.range("date") is not None
    if KeywordAtom.with_keyword(name.lower()) or (name.lower() == "path" and not amount) or is_tag_list_name(name):
        raise QueryError(f"{atom}: to write this in SQL, pass frame=, which shows what {name!r} holds")
    if is_date and (amount is None or DATE_NAME.search(normalize_name(name))):
        return of_date(FrameColumn(name, "time"), comparison, engine)
    if amount is not None and "." in amount.readings:
        is_stated = any(same_unit(amount.unit, unit) for unit in units_in(name))
        if amount.unit in ("", "px") or is_stated or is_currency(amount.unit):
            return of_number(FrameColumn(name, "number"), comparison.relation, amount.readings["."], engine)
    if comparison.relation != "=":
        raise QueryError(f"{atom}: compare {name!r} with a bare number, or a date such as 2024-06-15")
    if value.lower() in (*_YES, *_NO):
        return engine.yes_or_no(name, as_text=True)[:: 1 if value.lower() in _YES else -1]
    cells = exp.Nullif(this=exp.Lower(this=exp.Trim(this=engine.column(name))), expression=exp.Literal.string(""))
    wanted = exp.Lower(this=exp.Literal.string(value))
    return exp.EQ(this=cells, expression=wanted), exp.NEQ(this=cells.copy(), expression=wanted.copy())


class _Sql:
    """Writes conditions as SQLGlot's nodes."""

    def __init__(self, dialect: str) -> None:
        self.dialect = dialect

    def column(self, name: str) -> Any:
        if "\0" in name or (self.dialect == "bigquery" and "\\" in name):
            raise QueryError(f"{name!r} cannot be the name of a column in SQL")
        if self.dialect == "sqlite":  # which takes a name in double quotes for a text, if no column has it
            return exp.Var(this="`" + name.replace("`", "``") + "`")
        return exp.column(exp.Identifier(this=name, quoted=True))

    def _joined(self, join: Callable[..., Any], parts: Sequence[Any]) -> Any:
        """Join some parts in brackets. Many are grouped by halves, as databases limit the depth of an expression."""
        if len(parts) > 32:
            parts = [self._joined(join, parts[: len(parts) // 2]), self._joined(join, parts[len(parts) // 2 :])]
        joined = parts[0]
        for part in parts[1:]:
            joined = join(this=joined, expression=part)
        return exp.Paren(this=joined) if len(parts) > 1 else joined

    def all_of(self, conditions: Sequence[Any]) -> Any:
        return self._joined(exp.And, conditions or [exp.convert(1).eq(1)])

    def any_of(self, conditions: Sequence[Any]) -> Any:
        return self._joined(exp.Or, conditions or [exp.convert(1).eq(0)])

    def number_met(self, conditions: Sequence[Any], relation: str, number: int, *, modulo: int = 0) -> Any:
        ones = [exp.Case(ifs=[exp.If(this=each, true=exp.convert(1))], default=exp.convert(0)) for each in conditions]
        total = self._joined(exp.Add, ones)
        total = exp.Mod(this=total, expression=exp.convert(modulo)) if modulo else total
        return _RELATIONS[relation](this=total, expression=exp.convert(number))

    def compared(self, column: FrameColumn, relation: str, value: float | date) -> Any:
        cells, literal = self.column(column.name), exp.convert(str(value) if isinstance(value, date) else value)
        if isinstance(value, date) and self.dialect == "sqlite":  # which keeps dates as texts, and here drops a zone
            local = exp.Substring(this=cells, start=exp.convert(1), length=exp.convert(19))
            cells = exp.Anonymous(this="DATETIME" if isinstance(value, datetime) else "DATE", expressions=[local])
        elif isinstance(value, date):
            literal = exp.cast(literal, "timestamp" if isinstance(value, datetime) else "date")
        met = _RELATIONS[relation](this=cells, expression=literal)
        may_be_nan = column.kind == "number" and (column.dtype is None or column.dtype.is_float())
        if may_be_nan and relation in (">", ">=", "!=") and self.dialect in _WITH_NAN:  # the largest number, to these
            return self.all_of([met, cells.copy().neq(exp.cast(exp.Literal.string("NaN"), "double"))])
        return met

    def yes_or_no(self, name: str, *, as_text: bool) -> Outcomes:
        if not as_text:
            return self.column(name).eq(True), self.column(name).eq(False)
        text = exp.Lower(this=exp.cast(self.column(name), "text"))
        return text.isin(*_YES), text.isin(*_NO)

    def among(self, column: FrameColumn, values: Sequence[Any], *, positive: bool = True) -> Any:
        cells = self.column(column.name)
        literals = [exp.convert(float(value) if hasattr(value, "as_tuple") else value) for value in values]
        if column.kind == "list" and self.dialect in _LOOSELY_TYPED:
            raise QueryError(f"{column.name!r} holds lists, which {self.dialect} has not: join each with ';'")
        if column.kind == "list":
            met = self.any_of([exp.ArrayContains(this=cells.copy(), expression=tag) for tag in literals])
            met = exp.Coalesce(this=met, expressions=[exp.false()])
        else:
            met = exp.In(this=cells, expressions=literals) if values else self.any_of([])
        if positive:
            return met
        lacks = exp.Not(this=exp.Paren(this=met))
        if values and column.kind != "list":
            return lacks
        return self.all_of([exp.Not(this=self.is_missing(column)), lacks])

    def is_missing(self, column: FrameColumn) -> Any:
        return exp.Is(this=self.column(column.name), expression=exp.Null())
