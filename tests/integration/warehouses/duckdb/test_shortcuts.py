"""DuckDB's own functions take the usual rows, and Python the rest. Both must give BigQuery's answers."""

import base64
import json
from datetime import UTC, datetime, timedelta
from decimal import Context, Decimal
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.sql import functions_without_a_case
from scheduling.core.errors import Failure
from scheduling.warehouses.duckdb.googlesql import moments

from .test_functions import table
from .test_rules import quick, rounded

CASES = r"""
NUMERIC '-0.000000001' / 2                                       => NUMERIC "-0.000000001"
NUMERIC '99999999999999.999999999' / 2                           => NUMERIC "50000000000000"
NUMERIC '1e25' / 3                                               => NUMERIC "3333333333333333333333333.333333333"
NUMERIC '-12345678.000000001' * NUMERIC '0.5'                    => NUMERIC "-6172839.000000001"
CAST(NULL AS NUMERIC) / 0                                        => NULL
DIV(NUMERIC '-7.5', 2)                                           => NUMERIC "-3"
ROUND(NUMERIC '99999999.995', 2)                                 => NUMERIC "100000000"
ROUND(NUMERIC '-123456789012.5')                                 => NUMERIC "-123456789013"
TRUNC(NUMERIC '-1299.9', -2)                                     => NUMERIC "-1200"
ROUND(2.675, 2)                                                  => 2.67
ROUND(-1.0005, 3)                                                => -1.0
ROUND(8.345, 2)                                                  => 8.35
TRUNC(1.13, 2)                                                   => 1.12
CAST(ABS(-1234567.0000000005) AS NUMERIC)                        => NUMERIC "1234567"
CAST(ABS(-0.0009765625) AS NUMERIC)                              => NUMERIC "0.000976563"
CAST(1e15 AS STRING)                                             => "1e+15"
CAST(1 / 3 AS STRING)                                            => "0.33333333333333331"
CAST(' -0x8000000000000000 ' AS INT64)                           => -9223372036854775808
SAFE_CAST('9223372036854775808' AS INT64)                        => NULL
SAFE_CAST('1_0' AS FLOAT64)                                      => NULL
SAFE_CAST(LOWER('2024-01-01 24:00:00') AS TIMESTAMP)             => NULL
CAST(UPPER('2024-01-01T00:00:00.5-03:30') AS TIMESTAMP)          => TIMESTAMP "2024-01-01 03:30:00.500+00"
CAST(TIME '01:02:03.00001' AS STRING)                            => "01:02:03.000010"
INSTR('abab', 'ab', -1)                                          => 3
ROUND(NUMERIC '1.25', ABS(-1))                                   => NUMERIC "1.3"
POW(NUMERIC '1.05', 12)                                          => NUMERIC "1.795856326"
JSON_KEYS(JSON '{"b": 1, "a.b": 2}')                             => ['"a.b"', "b"]
-1 << 1                                                          => -2
TIMESTAMP(DATETIME '2024-03-10 02:30:00', 'America/New_York')    => TIMESTAMP "2024-03-10 07:30:00+00"
DATETIME(TIMESTAMP '1800-01-01 12:00:00', 'Europe/London')       => DATETIME "1800-01-01 11:58:45"
DATE(TIMESTAMP '2024-01-01 20:00:00', LOWER('+05:30'))           => DATE "2024-01-02"
SAFE.DATE(TIMESTAMP '2024-01-01', UPPER('pst'))                  => NULL
STRING(TIMESTAMP '2024-01-01', '-00:30')                         => "2023-12-31 23:30:00-00:30"
SAFE.TIME(24, 0, 0)                                              => NULL
DATE(0, NULL, 1)                                                 => NULL
FORMAT_DATE('%Y $1 %%Y', DATE '0987-01-01')                      => "987 $1 %Y"
FORMAT_DATE(TRIM('%E4Y-Q%Q'), DATE '0987-05-01')                 => "0987-Q2"
FORMAT_TIMESTAMP('%Z %s %E1S', '1969-12-31 23:59:59.55', '-08')  => "UTC-8 -1 59.5"
PARSE_DATE('%m-%d', '02-03')                                     => DATE "1970-02-03"
PARSE_DATE('%Y%m%d', ' 2024111')                                 => DATE "2024-11-01"
SAFE.PARSE_DATE('%Y', 'infinity')                                => NULL
SAFE.PARSE_DATE('%F', '0000-01-01')                              => NULL
PARSE_DATETIME('%F %T', '2016-12-31 23:59:60')                   => DATETIME "2017-01-01 00:00:00"
PARSE_TIMESTAMP('%FT%H:%M:%E*S%Ez', '2024-01-01T00:00:01.1234567Z') => TIMESTAMP "2024-01-01 00:00:01.123456+00"
JSON_QUERY('{"a": [0.50, -10.0, "v1.0."]}', '$.a')               => '[0.50,-10.0,"v1.0."]'
JSON_VALUE_ARRAY('[1E+2, -0, 1.10]')                             => ["1E+2", "-0", "1.10"]
JSON_VALUE(r'{"a": "\u00e0."}', '$.a')                           => "à."
JSON_VALUE('{"a": "934567834567834567831"}', '$.a')              => "934567834567834567831"
JSON_VALUE('{"a": NaN, "b": 1}', '$.b')                          => NULL
JSON_VALUE('{"a": 1, "a": 2, "b": ', '$.a')                      => "1"
JSON_VALUE('{"a": "null"}', '$.a')                               => "null"
JSON_QUERY_ARRAY('{"a": 1}', '$.a')                              => NULL
JSON_VALUE(JSON '{"a": 0.00001}', '$.a')                         => "1e-05"
PARSE_JSON('[{"b": 1, "a": 2.50, "b": 3}]')                      => JSON '[{"a":2.5,"b":1}]'
SAFE.PARSE_JSON('[1,]')                                          => NULL
SAFE.INT64(JSON '"1"')                                           => NULL
TO_JSON_STRING(STRUCT('\x1f' AS a, 9007199254740993 AS b))       => '{"a":"\\u001f","b":"9007199254740993"}'
TO_JSON(STRUCT(1e15 AS b, NUMERIC '0.00001' AS a))               => JSON '{"a":1e-05,"b":1e+15}'
JSON_OBJECT('$1', 1, 'a', NULL, '$1', 2)                         => JSON '{"$1":1,"a":null}'
FORMAT('%.2f|%.0f', NUMERIC '-0.004', NUMERIC '2.5')             => "-0.00|3"
FORMAT('%.0f|%.0g', 1e23, 62.0)                                  => "99999999999999991611392|6e+01"
FORMAT('$0%3s%t', 'é', CAST(NULL AS DATE))                       => "$0  éNULL"
PARSE_DATE('%Y-%j', '2024-060')                                  => DATE "2024-02-29"
SAFE.PARSE_DATE('%Y-%j', '2023-366')                             => NULL
ROUND(2.0000000675, ABS(-8))                                     => 2.00000007
JSON_STRIP_NULLS(JSON '{"a": null, "b": [null, {"c": null}]}')   => JSON '{"b":[{}]}'
POW(NUMERIC '123456789.123456789', 3)                            => NUMERIC "1881676377434183981909562.699940348"
POW(NUMERIC '1e12', 1.5)                                         => NUMERIC "1000000000000000000"
SAFE.POW(NUMERIC '-4', 1.5)                                      => NULL
SAFE.CODE_POINTS_TO_STRING([97, 55296])                          => NULL
CODE_POINTS_TO_STRING([97, NULL])                                => NULL
CODE_POINTS_TO_BYTES([0, 255])                                   => b"\x00\xff"
SAFE.FROM_BASE32('MF_GG')                                        => NULL
JSON_VALUE('{"0": 1}', TRIM('$[0]'))                             => NULL
FORMAT_DATE(TRIM('%%Y?%F!'), DATE '2024-05-01')                  => "%Y?2024-05-01!"
ARRAY_LENGTH(GENERATE_DATE_ARRAY('2024-01-31', '9999-01-01', INTERVAL 9223372036854775807 YEAR)) => 1
GENERATE_DATE_ARRAY('2024-01-31', '2024-03-31', INTERVAL 1 MONTH)[OFFSET(2)] => DATE "2024-03-29"
ARRAY_TO_STRING([CAST(NULL AS STRING)], ',')                     => ""
"""  # noqa: E501

ERRORS = r"""
ROUND(NUMERIC '99999999999999999999999999999.5')         => out of range
PARSE_DATE('%F', '2023-02-29')                           => Failed to parse input string "2023-02-29"
CAST(LOWER('2023-02-29') AS DATE)                        => Invalid DATE value: 2023-02-29
PARSE_TIMESTAMP('%F%Ez', '2024-01-01Z', 'Mars/Olympus')  => Invalid time zone
DATE(TIMESTAMP '2024-01-01', LOWER('Asia/Tokyo'))        => Invalid time zone
SAFE.PARSE_DATE('%F', CAST(1 / 0 AS STRING))             => division by zero
STRING(JSON '1')                                         => not a string
PARSE_JSON(REPEAT('[', 200000) || REPEAT(']', 200000))   => recursion
"""


@pytest.mark.parametrize(("expression", "expected"), table(CASES))
def test_an_edge_case_has_bigquerys_value(rows, expression, expected):
    assert rows(f"SELECT FORMAT('%T', {expression})") == [(expected,)]


@pytest.mark.parametrize(("expression", "expected"), table(ERRORS))
def test_an_edge_case_fails_with_its_cause(rows, expression, expected):
    with pytest.raises(Failure) as failure:
        rows(f"SELECT {expression}")
    assert expected in str(failure.value)


@pytest.mark.parametrize(
    ("expression", "values"),
    [
        ("IF(RAND() < 0.5, NUMERIC '1', NUMERIC '-1e20') / 2", {Decimal("0.5"), Decimal("-5e19")}),
        ("""JSON_VALUE(IF(RAND() < 0.5, '[1.50]', "['a']"), '$[0]')""", {"1.50", "a"}),
        ("SAFE_CAST(IF(RAND() < 0.5, '1', '1.5') AS INT64)", {1, None}),
        ("UNIX_DATE(PARSE_DATE('%F', IF(RAND() < 0.5, '1970-01-02', ' 1970-01-03')))", {1, 2}),
        ("FORMAT('%3s', IF(RAND() < 0.5, 'a', 'long'))", {"  a", "long"}),
    ],
)
def test_a_random_argument_is_drawn_once(rows, expression, values):
    assert {value for (value,) in rows(f"SELECT {expression} FROM UNNEST(GENERATE_ARRAY(1, 200))")} == values


def test_aggregates_subqueries_and_groups_can_be_arguments(rows):
    query = """SELECT FORMAT_DATE('%b', d), ROUND(SUM(n) / COUNT(*), 1), AVG(n), TO_JSON_STRING(ARRAY_AGG(n ORDER BY n)),
        SUM(SUM(n)) OVER () * (SELECT NUMERIC '0.5')
        FROM UNNEST([STRUCT(DATE '2024-01-01' AS d, NUMERIC '1' AS n), ('2024-01-02', 1.5)])
        GROUP BY FORMAT_DATE('%b', d)"""  # noqa: E501
    assert rows(query) == [("Jan", Decimal("1.3"), Decimal("1.25"), '[1,"1.5"]', Decimal("1.25"))]


@quick
@given(
    units=st.lists(st.integers(-(10**22), 10**22), min_size=1, max_size=30),
    divisor=st.sampled_from([2, -8, 6]),
)
def test_numeric_ties_round_away_from_zero(rows, units, divisor):
    listed = ", ".join(f"NUMERIC '{unit}e-9'" for unit in units)
    found = rows(f"SELECT n, n / {divisor}, n * 0.5 FROM UNNEST([{listed}]) AS n")
    for number, quotient, half in (map(Fraction, row) for row in found):
        assert (quotient, half) == (rounded(number / divisor), rounded(number / 2))


@quick
@given(
    units=st.lists(st.integers(0, 10**18), min_size=1, max_size=30),
    exponent=st.sampled_from(["0.5", "1.5", "2", "2.5", "3"]),
)
def test_numeric_powers_and_roots_are_right_to_the_last_place(rows, units, exponent):
    listed = ", ".join(f"NUMERIC '{unit}e-9'" for unit in units)
    exact = Context(prec=80)
    for number, *found in rows(
        f"SELECT n, POW(n, {exponent}), SQRT(n), CBRT(n) FROM UNNEST([{listed}]) AS n"
    ):
        powers = [exact.power(number, y) for y in (Decimal(exponent), Decimal("0.5"), exact.divide(1, 3))]
        assert list(map(Fraction, found)) == [rounded(Fraction(power)) for power in powers]


@quick
@given(data=st.binary(max_size=24))
def test_base_32_is_that_of_the_standard(rows, data):
    text = base64.b32encode(data).decode()
    query = f"SELECT TO_BASE32(FROM_HEX('{data.hex()}')), FROM_BASE32('{text.lower()}')"
    assert rows(query) == [(text, data)]


@pytest.mark.parametrize(
    ("zone", "day"),
    [
        ("America/New_York", "2024-11-02"),
        ("Europe/London", "2024-03-30"),
        ("Australia/Lord_Howe", "2024-04-05"),
        ("America/Sao_Paulo", "2018-02-17"),
        ("Pacific/Apia", "2011-12-29"),
    ],
)
def test_duckdb_and_python_agree_around_a_clock_change(rows, zone, day):
    civil = [datetime.fromisoformat(day) + timedelta(minutes=15 * step) for step in range(288)]
    found = rows(
        f"""SELECT TIMESTAMP(moment, '{zone}'), DATETIME(TIMESTAMP(moment), '{zone}')
        FROM (SELECT DATETIME_ADD('{day}', INTERVAL 15 * step MINUTE) AS moment
            FROM UNNEST(GENERATE_ARRAY(0, 287)) AS step) ORDER BY moment"""
    )
    assert found == [
        (moments.to_instant(c, zone), moments.to_civil(c.replace(tzinfo=UTC), zone)) for c in civil
    ]


documents = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.floats(-1e14, 1e14) | st.text('0.é"\x1f'),
    lambda inner: st.lists(inner) | st.dictionaries(st.text("ab."), inner),
    max_leaves=6,
)


@quick
@given(document=documents)
def test_json_survives_extraction_and_parsing(rows, document):
    text = json.dumps([document], ensure_ascii=False, separators=(",", ":"))
    in_order = json.dumps([document], ensure_ascii=False, separators=(",", ":"), sort_keys=True)
    query = f"SELECT JSON_QUERY(r'{text}', '$'), TO_JSON_STRING(JSON_QUERY(PARSE_JSON(r'{text}'), '$'))"
    assert rows(query) == [(text, in_order)]


@quick
@given(document=documents, path=st.sampled_from(["$.a", "$.a.b", "$.b[0]", "$.b[0].a"]))
def test_duckdb_and_python_change_json_alike(rows, document, path):
    """Only a literal path is left to DuckDB."""
    changes = f"""JSON_SET(j, #('{path}'), j, '$.A', 1.5), JSON_ARRAY_APPEND(j, #('{path}'), 'x'),
        JSON_ARRAY_INSERT(j, #('{path}[1]'), 2), JSON_REMOVE(j, #('{path}')), JSON_STRIP_NULLS(j, #('$'))"""
    text = json.dumps({"a": document, "b": [document]}, ensure_ascii=False)
    query = f"SELECT {changes} FROM (SELECT PARSE_JSON(r'{text}') AS j)"
    assert rows(query.replace("#(", "(")) == rows(query.replace("#(", "TRIM("))


def test_a_deeply_nested_struct_becomes_text(rows):
    value = "STRUCT(" * 15 + "[1]" + " AS a)" * 15
    expected = ('{"a":' * 15 + "[1]" + "}" * 15, "(" * 15 + "[1]" + ")" * 15)
    assert rows(f"SELECT TO_JSON_STRING(v), FORMAT('%t', v) FROM (SELECT {value} AS v)") == [expected]


def test_every_function_has_a_benchmark():
    assert functions_without_a_case() == []
