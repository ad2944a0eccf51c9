"""FORMAT_DATE, PARSE_DATE and their kin, in Python."""

import re
from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache, partial
from operator import methodcaller

from .. import moments
from ..refusals import Unsupported
from ..signatures import SAFE_ONLY_IF, in_python, python

ELEMENT = re.compile(r"%(E(?:\d+|\*)S|E4Y|Ez|[EO]?.|$)", re.DOTALL)
MONTHS = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
]
WEEKDAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
SHORTHANDS = {
    "c": "%a %b %e %H:%M:%S %Y",
    "D": "%m/%d/%y",
    "x": "%m/%d/%y",
    "F": "%Y-%m-%d",
    "R": "%H:%M",
    "r": "%I:%M:%S %p",
    "T": "%H:%M:%S",
    "X": "%H:%M:%S",
    "h": "%b",
    "n": "\n",
    "t": "\t",
}
CALENDAR = {*"AaBbCDdeFGgjmQUuVWwxYyhc", "E4Y"}
CLOCK = set("HIklMPpRrSTXc")
ZONE = {"Z", "z", "Ez", "s"}

WRITERS: dict[str, Callable[[datetime], object]] = {
    **{code: methodcaller("strftime", f"%{code}") for code in "dHIjMmSUuVWwyz"},
    "A": lambda moment: WEEKDAYS[moment.weekday()],
    "a": lambda moment: WEEKDAYS[moment.weekday()][:3],
    "B": lambda moment: MONTHS[moment.month - 1],
    "b": lambda moment: MONTHS[moment.month - 1][:3],
    "C": lambda moment: f"{moment.year // 100:02}",
    "e": lambda moment: f"{moment.day:2}",
    "G": lambda moment: moment.isocalendar().year,
    "g": lambda moment: f"{moment.isocalendar().year % 100:02}",
    "k": lambda moment: f"{moment.hour:2}",
    "l": lambda moment: f"{moment.hour % 12 or 12:2}",
    "P": lambda moment: "am" if moment.hour < 12 else "pm",
    "p": lambda moment: "AM" if moment.hour < 12 else "PM",
    "Q": lambda moment: (moment.month + 2) // 3,
    "s": lambda moment: (moment - EPOCH) // timedelta(seconds=1),
    "Y": lambda moment: moment.year,
    "Z": lambda moment: "UTC" + re.sub(r"^\+0000$|(?<=[+-])0(?=.00$)|00$", "", moment.strftime("%z")[:5]),
    "E4Y": lambda moment: f"{moment.year:04}",
    "Ez": moments.offset_text,
    "%": lambda moment: "%",
}


@lru_cache(maxsize=256)
def _elements(pattern: str, kind: str) -> list[str]:
    """Literal text at the even positions, and the codes of format elements at the odd ones."""
    foreign = {"DATE": CLOCK | ZONE, "TIME": CALENDAR | ZONE, "DATETIME": ZONE}.get(kind, set())
    for code in ELEMENT.findall(pattern):
        if (code[-1:] == "S" and kind == "DATE") or code in foreign:
            raise ValueError(f"The format element %{code} is not supported for a {kind}")
    return ELEMENT.split(ELEMENT.sub(lambda found: SHORTHANDS.get(found[1], found[0]), pattern))


def _write(code: str, moment: datetime) -> str:
    if code in WRITERS:
        return str(WRITERS[code](moment))
    if digits := re.fullmatch(r"E(\d\d?|\*)S", code):
        fraction = f"{moment.microsecond:06}"
        fraction = fraction.rstrip("0") if digits[1] == "*" else fraction.ljust(99, "0")[: int(digits[1])]
        return f"{moment.second:02}.{fraction}".rstrip(".")
    raise Unsupported(f"the format element %{code}")


def _format(pattern: str, moment: datetime, kind: str) -> str:
    return "".join(_write(item, moment) if n % 2 else item for n, item in enumerate(_elements(pattern, kind)))


@in_python("FORMAT_DATE(STRING, DATE) STRING")
def _format_date(pattern: str, day: date) -> str:
    return _format(pattern, datetime.combine(day, time()), "DATE")


@in_python("FORMAT_TIME(STRING, TIME) STRING")
def _format_time(pattern: str, clock: time) -> str:
    return _format(pattern, datetime.combine(EPOCH, clock), "TIME")


@in_python("FORMAT_TIMESTAMP|FORMAT_DATE|FORMAT_DATETIME(STRING, TIMESTAMP, STRING='UTC') STRING")
def _format_timestamp(pattern: str, instant: datetime, zone: str) -> str:
    return _format(pattern, instant.astimezone(moments.zone(zone)), "TIMESTAMP")


@in_python("FORMAT_DATETIME|FORMAT_DATE|FORMAT_TIMESTAMP(STRING, DATETIME) STRING")
def _format_datetime(pattern: str, civil: datetime) -> str:
    return _format(pattern, civil, "DATETIME")


def _names(names: list[str]) -> str:
    return "(?i:" + "|".join([*names, *(name[:3] for name in names)]) + ")"


OFFSET = r"[Zz]|[+-]\d\d?(?::?\d\d)?"
# For each element: the field that it sets, and its text.
READERS = {
    "Y": ("year", r"\d{1,4}"),
    "E4Y": ("year", r"\d{4}"),
    "y": ("short_year", r"\d\d?"),
    "m": ("month", r"\d\d?"),
    **dict.fromkeys("Bb", ("month", _names(MONTHS))),
    **dict.fromkeys("de", ("day", r" ?\d\d?")),
    "j": ("day_of_year", r"\d{1,3}"),
    **dict.fromkeys("Aa", ("weekday", _names(WEEKDAYS))),
    **dict.fromkeys("Hk", ("hour", r" ?\d\d?")),
    **dict.fromkeys("Il", ("short_hour", r" ?\d\d?")),
    **dict.fromkeys("pP", ("half", "(?i:AM|PM)")),
    "M": ("minute", r"\d\d?"),
    **dict.fromkeys(("S", "E0S"), ("second", r"\d\d?")),
    "E*S": ("second", r"\d\d?(?:\.\d+)?"),
    **{f"E{digits}S": ("second", rf"\d\d?(?:\.\d{{1,{digits}}})?") for digits in range(1, 10)},
    "s": ("epoch", r"-?\d+"),
    **dict.fromkeys(("z", "Ez"), ("zone", OFFSET)),
    "Z": ("zone", r"\S+"),
    "%": ("percent", "%"),
}


@lru_cache(maxsize=256)
def _reader(pattern: str, kind: str) -> tuple[re.Pattern[str], list[str]]:
    expression, fields = r"\s*+", []
    for position, item in enumerate(_elements(pattern, kind)):
        if position % 2 == 0:
            expression += r"\s*+".join(map(re.escape, re.split(r"\s+", item)))
        elif item in READERS:
            fields.append(READERS[item][0])
            expression += f"((?>{READERS[item][1]}))"  # as in BigQuery, an element never gives digits back
        else:
            raise Unsupported(f"parsing the format element %{item}")
    return re.compile(expression + r"\s*", re.ASCII), fields


def _parse(pattern: str, text: str, kind: str) -> tuple[datetime, str]:
    expression, names = _reader(pattern, kind)
    if not (found := expression.fullmatch(text)):
        raise ValueError(f'Failed to parse input string "{text}"')
    fields = dict(zip(names, found.groups(), strict=True))
    if "epoch" in fields:
        return (EPOCH + timedelta(seconds=int(fields["epoch"]))).replace(tzinfo=None), "UTC"
    return datetime.combine(_read_date(fields), time()) + _read_clock(fields), fields.get("zone", "")


def _read_date(fields: dict[str, str]) -> date:
    year = int(fields.get("year", 1970))
    if "short_year" in fields:
        year = (int(fields["short_year"]) + 31) % 100 + 1969
    if "day_of_year" in fields:
        day = date(year, 1, 1) + timedelta(days=int(fields["day_of_year"]) - 1)
        if day.year != year:
            raise ValueError(f"The year {year} has no day {fields['day_of_year']}")
        return day
    month = fields.get("month", "1")
    number = int(month) if month.isdigit() else [name[:3] for name in MONTHS].index(month[:3].title()) + 1
    return date(year, number, int(fields.get("day", 1)))


def _read_clock(fields: dict[str, str]) -> timedelta:
    hour, minute = int(fields.get("hour", 0)), int(fields.get("minute", 0))
    second, _, fraction = fields.get("second", "0").partition(".")
    if hour > 23 or minute > 59 or int(second) > 60 or not 1 <= int(fields.get("short_hour", 1)) <= 12:
        raise ValueError("Failed to parse input string: the time of day is out of range")
    if "short_hour" in fields:
        hour = int(fields["short_hour"]) % 12 + 12 * (fields.get("half", "").upper() == "PM")
    microseconds = int(fraction[:6].ljust(6, "0")) if int(second) < 60 else 0
    return timedelta(hours=hour, minutes=minute, seconds=int(second), microseconds=microseconds)


python("PARSE_DATE(STRING, STRING) DATE", lambda pattern, text: _parse(pattern, text, "DATE")[0].date())
python("PARSE_TIME(STRING, STRING) TIME", lambda pattern, text: _parse(pattern, text, "TIME")[0].time())
python("PARSE_DATETIME(STRING, STRING) DATETIME", lambda pattern, text: _parse(pattern, text, "DATETIME")[0])


@in_python("PARSE_TIMESTAMP(STRING, STRING, STRING='UTC') TIMESTAMP")
def _parse_timestamp(pattern: str, text: str, zone: str) -> datetime:
    civil, written_zone = _parse(pattern, text, "TIMESTAMP")
    moments.zone(zone)  # an invalid one is an error even where the text has its own
    return moments.to_instant(civil, written_zone or zone)


def _is_known(pattern: str | None, *others: object, kind: str, parsing: bool) -> bool:
    try:
        return pattern is not None and bool(
            _reader(pattern, kind) if parsing else [_format(pattern, EPOCH, kind)]
        )
    except (ValueError, Unsupported):
        return False


for kind in moments.PARSERS:
    SAFE_ONLY_IF[f"PARSE_{kind}"] = partial(_is_known, kind=kind, parsing=True)
    SAFE_ONLY_IF[f"FORMAT_{kind}"] = partial(_is_known, kind=kind, parsing=False)
