"""Numbers and dates, as cells and queries spell them."""

from datetime import datetime

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from visualgebra.language.dates import read_date, show_date
from visualgebra.language.numbers import read_number


@pytest.mark.parametrize(
    ("text", "value", "unit"),
    [
        *((text, 1299.5, "") for text in ["1299.5", "1,299.50", "1.299,50", "1 299,5", "1\u202f299,50", "1’299.50"]),
        *((text, 1299.5, "") for text in ["+1299.5", "1.2995E+03", "１２９９．５", "'1299.5", "1.2995k"]),
        *((text, -5, "$") for text in ["-$5", "$-5", "($5.00)"]),
        *((text, -5, "usd") for text in ["−5 USD", "US$ 5-", "-$5 USD"]),
        *((text, 20, "cad") for text in ["$20 CAD", "CAD $20", "C$20"]),
        *((text, 1.2e6, "$") for text in ["$1.2M", "$1.2m", "$1.2 million", "1.2M$", "$1200K", "1.2 million dollars"]),
        *((text, 2700, "kelvin") for text in ["2700K", "2700 K"]),
        ("1,2 Mio. €", 1.2e6, "€"),
        ("£3bn", 3e9, "£"),
        ("5万円", 5e4, "¥"),
        ("₹2 lakh", 2e5, "₹"),
        ("2 hundred thousand", 2e5, ""),
        ("12K", 12_000, ""),
        ("5m", 5, "m"),
        ("$1,299", 1299, "$"),
        ("12,- €", 12, "€"),
        ("EUR 0,125", 0.125, "€"),
        ("CHF 1'200", 1200, "chf"),
        ("₹1,23,456", 123456, "₹"),
        ("1.234.567", 1234567, ""),
        ("15 %", 15, "%"),
        ("3kg", 3, "kg"),
        ('2.5"', 2.5, "in"),
        (".5", 0.5, ""),
    ],
)
def test_a_number_has_one_value(text, value, unit):
    number = read_number(text)
    assert (set(number.readings.values()), number.unit) == ({value}, unit)


@pytest.mark.parametrize("text", ["", "free", "1-2", "1,2,3", "12 34", "1.2.2024", "3 3/4in", "A4", "1e999", "1" * 19])
def test_what_is_no_number(text):
    assert read_number(text) is None


@pytest.mark.parametrize("text", ["€10 USD", "$5 off", "$5/kg", "5 kg each", "$5-10", "100+", "5 ft 3"])
def test_no_part_of_a_number_is_dropped(text):
    assert read_number(text) is None


@given(st.datetimes(datetime(1970, 1, 1), datetime(2068, 1, 1)))
def test_a_date_reads_back_from_every_format(moment):
    moment = pd.Timestamp(moment)
    days = ["%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d %B %Y", "%b %d, %Y", "%a, %d %b %Y", "%d-%b-%y", "%Y年%m月%d日"]
    formats = [(form, "dmy", "D") for form in [*days, "%d/%m/%Y", "%d.%m.%y"]] + [("%m/%d/%y", "mdy", "D")]
    formats += [(form, "mdy", "M") for form in ["%Y-%m", "%B %Y", "%m/%Y"]] + [("%Y", "dmy", "Y")]
    formats += [(form, "dmy", "s") for form in ["%Y-%m-%dT%H:%M:%S.%fZ", "%Y:%m:%d %H:%M:%S", "%Y-%m-%d %X+02:00"]]
    for form, order, unit in [*formats, ("%m/%d/%Y %I:%M %p", "mdy", "min")]:
        period = moment.to_period(unit)
        expected = period.start_time.timestamp(), (period + 1).start_time.timestamp()
        assert read_date(moment.strftime(form))[order] == expected, form
        assert read_date(show_date(expected))["dmy"] == expected


@pytest.mark.parametrize("text", ["1st of March 2024", "1. März 2024", "1 de marzo de 2024", "Friday, March 1, 2024"])
def test_months_by_name(text):
    assert {show_date(period) for period in read_date(text).values()} == {"2024-03-01"}


@pytest.mark.parametrize("text", ["", "May", "12", "1.5", "2024-13", "31/04/2024", "0000:00:00 00:00:00", "3 June"])
def test_what_is_no_date(text):
    assert read_date(text) == {}
