import re

from hypothesis import given, settings
from hypothesis import strategies as st

from hetreg.report.rendering.escaping import escape_latex, sanitize_file_name


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.text(), st.text())
def test_file_name_portability_and_uniqueness(first, second):
    assert re.fullmatch(r"[a-z0-9_-]{0,90}", sanitize_file_name(first))
    assert (sanitize_file_name(first) == sanitize_file_name(second)) == (first == second)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.text())
def test_latex_without_newlines(text):
    assert "\n" not in escape_latex(text)
