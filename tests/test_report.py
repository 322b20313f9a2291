import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.mathtext import MathTextParser

from emupost.markup import latex_text, markdown_text, maths_text, rounded_interval


@pytest.mark.parametrize(
    ("percentiles", "expected"),
    [
        ((31.08, 25.04, 39.78), ("31.1", "8.7", "6.0", 0)),
        ((0.30012, 0.29991, 0.30030), ("0.30012", "0.00018", "0.00021", 0)),
        ((2.1e-9, 2.05e-9, 2.16e-9), ("2.100", "0.060", "0.050", -9)),
        ((-1e-5, -0.5, 0.5), ("0.00", "0.50", "0.50", 0)),
    ],
)
def test_constraints_keep_two_figures_of_the_smaller_error(percentiles, expected):
    assert rounded_interval(*percentiles) == expected


def test_text_stays_text():
    assert latex_text(r"a_b 5% \x") == r"a\_b 5\% \textbackslash{}x"
    assert markdown_text("log10_T <b>|_x_") == r"log10_T \<b\>\|\_x\_"
    assert markdown_text("> 3") == "> 3"
    assert maths_text("(Mpc/h)^3") == r"\mathrm{(Mpc/h)}^{3}"


@given(st.text(st.sampled_from(r"aM2/ _^%#{}\()-&~"), min_size=1, max_size=8))
def test_any_unit_can_be_drawn(unit):
    assert MathTextParser("path").parse(f"$x [{maths_text(unit)}]$").width > 0
