import sys

from dashboard.cli.output import print_table

ROWS = [["東京", "two\nlines", "\x1b[31m"], ["short row"]]


def test_columns_line_up_through_wide_letters_line_breaks_and_short_rows(capsys):
    print_table(["City", "Note", "Code"], ROWS)
    assert capsys.readouterr().out.splitlines() == [
        "City       Note   Code",
        "東京       two    \\x1b[31m",
        "           lines",
        "short row",
    ]


def test_only_a_terminal_wraps_what_is_too_wide(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "20")
    print_table(["Text"], [["x" * 50]])
    assert capsys.readouterr().out.splitlines() == ["Text", "x" * 50]

    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    print_table(["Text"], [["x" * 50]])
    assert [line.count("x") for line in capsys.readouterr().out.splitlines()[1:]] == [20, 20, 10]
