import io
import sys

import pytest

from lorafix.cli import output
from lorafix.files.text import natural_order


def test_csv_keeps_text_as_text_and_numbers_as_numbers(capsys):
    rows = [["=SUM(A1)", -1.5], ["-x", None], ["\t@y\x1b", 2], ['p,"q"', 0]]
    output.print_csv(["a", "b"], [{"a": a, "b": b} for a, b in rows])
    assert capsys.readouterr().out == 'a,b\n\'=SUM(A1),-1.5\n\'-x,\n\\t@y\\x1b,2\n"p,""q""",0\n'


def test_a_table_is_aligned_and_free_of_control_characters(capsys):
    output.print_table(["node", "x"], [["a\x1b", 10.126], ["b", None], ["c", -0.001]])
    assert capsys.readouterr().out == "node       x\na\\x1b  10.13\nb          -\nc       0.00\n"


def test_json_refuses_nan():
    with pytest.raises(ValueError, match="not JSON compliant"):
        output.print_json([float("nan")])


def test_natural_order():
    assert sorted(["n10", "b", "n2", "10", "9"], key=natural_order) == ["9", "10", "b", "n2", "n10"]


@pytest.mark.parametrize(
    ("terminal", "quiet_s", "bar", "lines"),
    [(True, -1, True, 1), (False, -1, False, 4), (True, 1e9, False, 0)],
)
def test_progress_suits_where_it_goes(monkeypatch, terminal, quiet_s, bar, lines):
    monkeypatch.setattr(output, "QUIET_FOR_S", quiet_s)
    monkeypatch.setattr(sys, "stderr", stream := io.StringIO())
    monkeypatch.setattr(stream, "isatty", lambda: terminal)
    with output.progress("Reading") as update:
        for done in range(1001):
            update(done / 1000)
    shown = stream.getvalue()
    assert ("#]  100%" in shown, shown.count("\n")) == (bar, lines)
