import pytest

from hetreg.utils.param_validation import validate_parameter


@pytest.mark.parametrize("tau", [0, 1, 90, float("nan"), "half"])
def test_invalid_value_names_parameter(tau):
    with pytest.raises(ValueError, match=r"tau must be a number in \(0, 1\)"):
        validate_parameter("tau", tau)


def test_yaml_exponent_strings():
    assert validate_parameter("penalty", ["1e-3", 0]) == [0.001, 0.0]
