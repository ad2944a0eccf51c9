"""Dates, times and timestamps. A TIMESTAMP is turned into civil time first."""

from collections.abc import Collection
from functools import partial

from scheduling.core.errors import Failure

from .. import moments
from ..casts import CASTS, PLAIN_DATETIME, UTC_CIVIL, civil_text
from ..refusals import Unsupported
from ..signatures import define, python
from ..types import DATE, DATETIME, STRING, TIME, TIMESTAMP, Type
from ..values import Value, let
from . import zones
from .arrays import series

WEEKDAYS = ["SUNDAY", "MONDAY", "TUESDAY", "WEDNESDAY", "THURSDAY", "FRIDAY", "SATURDAY"]
WEEK_STARTS = {"WEEK": 0, **{f"WEEK({day})": number for number, day in enumerate(WEEKDAYS)}}
CLOCK = {"MICROSECOND": 1, "MILLISECOND": 1000, "SECOND": 10**6, "MINUTE": 60 * 10**6, "HOUR": 3600 * 10**6}
DAY = 24 * CLOCK["HOUR"]
DAYS = {"DAY": 1, "WEEK": 7}
MONTHS = {"MONTH": 1, "QUARTER": 3, "YEAR": 12}
ALL_MONTHS = 10_000 * 12  # a step of this many leaves the range of dates
CALENDAR = {"DAY", "ISOWEEK", "ISOYEAR", *MONTHS, *WEEK_STARTS}
BUCKET_ORIGIN = "epoch_us(DATE '1950-01-01')"
FIRST_MICROSECOND, LAST_MICROSECOND = -62_135_596_800_000_000, 253_402_300_799_999_999


def _part(part: Value, kind: Type, calendar: Collection[str]) -> str:
    """The name of a date part, if values of this type have it."""
    if (part.constant in CLOCK and kind != DATE) or (part.constant in calendar and kind != TIME):
        return part.constant
    raise Failure(f"The date part {part.constant} is not supported here for a {kind}.")


def _from_microseconds(microseconds: str, kind: Type) -> str:
    built = (
        f"make_timestamptz({microseconds})"
        if kind == TIMESTAMP
        else f"CAST(make_timestamp({microseconds}) AS {kind.sql})"
    )
    outside = f"{microseconds} NOT BETWEEN {FIRST_MICROSECOND} AND {LAST_MICROSECOND}"
    return f"CASE WHEN {outside} THEN fail('{kind} value is out of range') ELSE {built} END"


def _add(value: Value, count: Value, part: Value, *, sign: str) -> str:
    name = _part(part, value.type, ["DAY"] if value.type == TIMESTAMP else [*DAYS, *MONTHS])
    if value.type == TIME:
        return f"$0 {sign} to_microseconds(($1 % {DAY // CLOCK[name]}) * {CLOCK[name]})"
    if name in MONTHS:
        moved = f"epoch_us($0 {sign} to_months(CAST($1 * {MONTHS[name]} AS INTEGER)))"
    else:
        moved = f"(epoch_us($0) {sign} $1 * {CLOCK.get(name) or DAYS[name] * DAY})"
    return _from_microseconds(moved, value.type)


def _truncated(civil: str, name: str) -> str:
    if name in WEEK_STARTS:
        days_into_week = f"(dayofweek({civil}) + {7 - WEEK_STARTS[name]}) % 7"
        return f"(date_trunc('day', {civil}) - to_days(CAST({days_into_week} AS INTEGER)))"
    return f"date_trunc('{'WEEK' if name == 'ISOWEEK' else name}', {civil})"


def _truncate(value: Value, part: Value, zone: Value | None = None) -> str:
    name = _part(part, value.type, CALENDAR)
    if value.type == TIME:
        return f"CAST(make_timestamp(epoch_us($0) // {CLOCK[name]} * {CLOCK[name]}) AS TIME)"
    if not zone:
        civil = UTC_CIVIL if value.type == TIMESTAMP else "CAST($0 AS TIMESTAMP)"
        return _from_microseconds(f"epoch_us({_truncated(civil, name)})", value.type)
    start = _truncated("civil", name)
    if name in CLOCK:  # going back from the instant keeps it in the same one of two repeated hours
        truncated = f"make_timestamptz(epoch_us($0) - (epoch_us(civil) - epoch_us({start})))"
    else:
        truncated = zones.instant(start, zone, "$2")
    return let(truncated, civil=zones.civil("$0", zone, "$2"))


def _difference(later: Value, earlier: Value, part: Value) -> str:
    """Timestamps count whole units. The other types count the boundaries between them."""
    name = _part(part, later.type, ["DAY"] if later.type == TIMESTAMP else CALENDAR)
    if later.type == TIMESTAMP:
        return f"(epoch_us($0) - epoch_us($1)) // {CLOCK.get(name, DAY)}"
    if later.type == TIME:
        return f"epoch_us($0) // {CLOCK[name]} - epoch_us($1) // {CLOCK[name]}"
    if name == "ISOYEAR":
        return "isoyear($0) - isoyear($1)"
    if name in MONTHS:
        return " - ".join(
            f"(year({side}) * 12 + month({side}) - 1) // {MONTHS[name]}" for side in ("$0", "$1")
        )
    starts = [f"epoch_us({_truncated(f'CAST({side} AS TIMESTAMP)', name)})" for side in ("$0", "$1")]
    return f"({starts[0]} - {starts[1]}) // {CLOCK.get(name) or DAYS.get(name, 7) * DAY}"


EXTRACTIONS = {
    **{name: f"{name}($0)" for name in ("SECOND", "MINUTE", "HOUR", "DAY", "DAYOFYEAR", "ISOYEAR", *MONTHS)},
    "MICROSECOND": "microsecond($0) % 1000000",
    "MILLISECOND": "millisecond($0) % 1000",
    "DAYOFWEEK": "dayofweek($0) + 1",
    "ISOWEEK": "weekofyear($0)",
    # The days before the year's first such weekday are week 0.
    **{
        name: f"(dayofyear($0) + 6 - (dayofweek($0) + {7 - start}) % 7) // 7"
        for name, start in WEEK_STARTS.items()
    },
}


def _extract(value: Value, part: Value) -> str:
    template = EXTRACTIONS[_part(part, value.type, EXTRACTIONS.keys() - CLOCK.keys())]
    return template.replace("$0", UTC_CIVIL) if value.type == TIMESTAMP else template


def _last_day(value: Value, part: Value) -> str:
    name = _part(part, DATE, CALENDAR - {"DAY"})
    start = _truncated("CAST($0 AS TIMESTAMP)", name)
    if name == "ISOYEAR":
        following = _truncated(f"({start} + INTERVAL 380 DAY)", name)
    else:
        following = f"{start} + INTERVAL {f'{MONTHS[name]} MONTH' if name in MONTHS else '7 DAY'}"
    return _from_microseconds(f"(epoch_us({following}) - {DAY})", DATE)


def _date_series(start: Value, end: Value, count: Value, part: Value) -> str:
    name = _part(part, DATE, [*DAYS, *MONTHS])
    if name in MONTHS:
        # As in BigQuery, each date follows from the one before, so after a short month the day stays lower.
        step = f"to_months((sign($2) * least(abs($2::HUGEINT) * {MONTHS[name]}, {ALL_MONTHS}))::INTEGER)"
        dates = f"generate_series($0::TIMESTAMP, $1::TIMESTAMP, {step})::DATE[]"
        is_endless = "$2 = 0 AND $1 - $0 IS NOT NULL"
        return f"CASE WHEN {is_endless} THEN fail('Sequence step cannot be 0') ELSE {dates} END"
    days = f"generate_series(0, $1 - $0, $2 * {DAYS[name]})"
    return series(
        "$2", f"($1 - $0) // $2 // {DAYS[name]}", f"list_transform({days}, lambda days: $0 + days::INTEGER)"
    )


def _timestamp_series(start: Value, end: Value, count: Value, part: Value) -> str:
    step = f"($2 * {CLOCK.get(_part(part, TIMESTAMP, ['DAY']), DAY)})"
    microseconds = f"generate_series(epoch_us($0), epoch_us($1), {step})"
    instants = f"list_transform({microseconds}, lambda instant: make_timestamptz(instant))"
    return series("$2", f"(epoch_us($1) - epoch_us($0)) // {step}", instants)


# Each family of functions takes its neighbours' types too. Its own comes first, for string literals.
FAMILIES = {
    "DATE": ["DATE", "DATETIME", "TIMESTAMP"],
    "DATETIME": ["DATETIME", "TIMESTAMP"],
    "TIMESTAMP": ["TIMESTAMP", "DATETIME"],
    "TIME": ["TIME"],
}
for family, kinds in FAMILIES.items():
    for kind in kinds:
        define(
            {
                f"{family}_ADD({kind}, INT64, PART) {kind}": partial(_add, sign="+"),
                f"{family}_SUB({kind}, INT64, PART) {kind}": partial(_add, sign="-"),
                f"{family}_DIFF({kind}, {kind}, PART) INT64": _difference,
                f"{family}_TRUNC({kind}, PART) {kind}": _truncate,
            }
        )
    define({f"EXTRACT({family}, PART) INT64": _extract, f"{family}({family}) {family}": "$0"})


def _date_of_text(text: Value) -> str:
    """A literal may hold a time too, since it coerces to a TIMESTAMP."""
    return CASTS[STRING, DATE] if text.constant is None else f"CAST({CASTS[STRING, TIMESTAMP]} AS DATE)"


def _in_zone(moment: Value, zone: Value, *, kind: Type) -> str:
    return f"CAST({zones.civil('$0', zone, '$1')} AS {kind.sql})"


def _timestamp_of_text(text: Value, zone: Value) -> str:
    civil = f"CASE WHEN regexp_full_match($0, '{PLAIN_DATETIME}') THEN TRY_CAST($0 AS TIMESTAMP) END"
    return f"coalesce({zones.instant(civil, zone, '$1')}, text_to_timestamp_in($0, $1))"


def _text_in_zone(moment: Value, zone: Value) -> str:
    if zone.constant == "UTC":
        return CASTS[TIMESTAMP, STRING]
    offset = f"replace({zones.offset_text('$0', 'there', ':')}, ':00', '')"
    return let(f"{civil_text('there')} || {offset}", there=zones.civil("$0", zone, "$1"))


DATE_OF_PARTS = (
    "CASE WHEN $0 NOT BETWEEN 1 AND 9999 THEN fail('The year is out of range') ELSE make_date($0, $1, $2) END"
)


def _time_of_parts(hour: str, minute: str, second: str) -> str:
    valid = f"{hour} BETWEEN 0 AND 23 AND {minute} BETWEEN 0 AND 59 AND {second} BETWEEN 0 AND 59"
    built = f"TIME '00:00:00' + to_microseconds(({hour} * 3600 + {minute} * 60 + {second}) * 1000000)"
    return f"CASE WHEN NOT ({valid}) THEN fail('The time of day is out of range') ELSE {built} END"


def _unless_null(count: int, template: str) -> str:
    """A NULL argument gives NULL, though another is out of range."""
    return f"CASE WHEN {' AND '.join(f'${index} IS NOT NULL' for index in range(count))} THEN {template} END"


define({"DATE(STRING) DATE": _date_of_text})

for sign in "+-":
    define(
        {
            f"{sign}({kind}, INT64, PART) {kind}": partial(_add, sign=sign)
            for kind in ("DATETIME", "TIMESTAMP")
        }
    )
    define({f"{sign}(DATE, INT64) DATE": _from_microseconds(f"(epoch_us($0) {sign} $1 * {DAY})", DATE)})

for name, microseconds in {"SECONDS": 10**6, "MILLIS": 1000, "MICROS": 1}.items():
    floored = f"(epoch_us($0) - {FIRST_MICROSECOND}) // {microseconds} + {FIRST_MICROSECOND // microseconds}"
    define({f"TIMESTAMP_{name}(INT64) TIMESTAMP": _from_microseconds(f"($0 * {microseconds})", TIMESTAMP)})
    define({f"UNIX_{name}(TIMESTAMP) INT64": floored})

define(
    {
        "+(INT64, DATE) DATE": _from_microseconds(f"(epoch_us($1) + $0 * {DAY})", DATE),
        "DATE_TRUNC|DATETIME_TRUNC|TIMESTAMP_TRUNC(TIMESTAMP, PART, STRING) TIMESTAMP": _truncate,
        **{
            f"{target}({source}) {target}": template
            for (source, target), template in CASTS.items()
            if target in (DATE, DATETIME, TIME, TIMESTAMP)
        },
        **{
            f"{kind}(TIMESTAMP, STRING) {kind}": partial(_in_zone, kind=kind)
            for kind in (DATE, DATETIME, TIME)
        },
        "DATETIME(DATE, TIME) DATETIME": "$0 + $1",
        "DATE(INT64, INT64, INT64) DATE": _unless_null(3, DATE_OF_PARTS),
        "TIME(INT64, INT64, INT64) TIME": _unless_null(3, _time_of_parts("$0", "$1", "$2")),
        "DATETIME(INT64, INT64, INT64, INT64, INT64, INT64) DATETIME": _unless_null(
            6, f"{DATE_OF_PARTS} + {_time_of_parts('$3', '$4', '$5')}"
        ),
        "TIMESTAMP(DATETIME, STRING) TIMESTAMP": lambda moment, zone: zones.instant("$0", zone, "$1"),
        "TIMESTAMP(STRING, STRING) TIMESTAMP": _timestamp_of_text,
        "STRING(TIMESTAMP, STRING='UTC') STRING": _text_in_zone,
        "UNIX_DATE(DATE) INT64": "$0 - DATE '1970-01-01'",
        "DATE_FROM_UNIX_DATE(INT64) DATE": _from_microseconds(f"($0 * {DAY})", DATE),
        "LAST_DAY(DATE, PART=MONTH) DATE": _last_day,
        "LAST_DAY(DATETIME, PART=MONTH) DATE": _last_day,
        "GENERATE_DATE_ARRAY(DATE, DATE, INT64=1, PART=DAY) ARRAY<DATE>": _date_series,
        "GENERATE_TIMESTAMP_ARRAY(TIMESTAMP, TIMESTAMP, INT64, PART) ARRAY<TIMESTAMP>": _timestamp_series,
    }
)

python("text_to_timestamp_in(STRING, STRING) TIMESTAMP", moments.parse_timestamp)


def _bucket(value: Value, count: Value, part: Value, origin: Value | None = None) -> str:
    units = {"DAY": DAY, "WEEK": 7 * DAY} | ({} if value.type == DATE else CLOCK)
    if part.constant not in units:
        raise Unsupported(f"buckets of a {value.type} by the {part.constant}")
    width = f"($1 * {units[part.constant]})"
    # DuckDB's remainder takes the sign of the dividend, and a value may lie before the origin.
    since_origin = f"(epoch_us($0) - {'epoch_us($3)' if origin else BUCKET_ORIGIN})"
    into_bucket = f"({since_origin} % {width} + {width}) % {width}"
    start = _from_microseconds(f"(epoch_us($0) - {into_bucket})", value.type)
    return f"CASE WHEN $1 <= 0 THEN fail('The width of a bucket must be positive') ELSE {start} END"


for kind in ("DATE", "DATETIME", "TIMESTAMP"):
    define({f"{kind}_BUCKET({kind}, INT64, PART{origin}) {kind}": _bucket for origin in ("", f", {kind}")})
