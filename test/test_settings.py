from dataclasses import dataclass
from pathlib import Path

import pytest

from lbc_pose.errors import InputError
from lbc_pose.settings import checked_values, make_settings, setting


@dataclass(frozen=True)
class Example:
    gain: float = setting(1.0, "", 0, 10)
    count: int = setting(1, "", 1, 5)
    enabled: bool = setting(False, "")
    make: str = setting("noptel", "", choices=("noptel", "tf03"))
    device: str = setting("", "")
    file: Path | None = setting(None, "")
    place: tuple[float, float] = setting((0.0, 0.0), "", -1, 1)


def test_values_are_taken_as_people_type_them():
    typed = {
        "gain": "1e-3",
        "count": 2.0,
        "enabled": "Yes",
        "make": " TF03",
        "device": 0,
        "place": [1, "0.5"],
    }
    assert make_settings(Example, typed) == Example(0.001, 2, True, "tf03", "0", None, (1.0, 0.5))


def test_paths_start_from_the_given_folder(tmp_path):
    assert checked_values(Example, {"file": "a.yaml"}, tmp_path) == {"file": tmp_path / "a.yaml"}
    assert checked_values(Example, {"file": ""}, tmp_path) == {"file": None}


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"gian": 1}, "did you mean 'gain'"),
        ({"gain": 11}, "from 0 to 10"),
        ({"gain": float("nan")}, "finite"),
        ({"gain": "1,5"}, "must be a number"),
        ({"gain": True}, "must be a number"),
        ({"count": 1.5}, "whole number"),
        ({"count": 10**400}, "from 1 to 5"),
        ({"enabled": 2}, "true or false"),
        ({"make": "nopel"}, "did you mean 'noptel'"),
        ({"device": ["a"]}, "must be text"),
        ({"place": [0]}, "list of 2"),
        ({"place": "0, 0"}, "square brackets"),
        ({"place": [0, 2]}, "from -1 to 1"),
    ],
)
def test_a_bad_value_is_named(values, cause):
    with pytest.raises(InputError, match=cause):
        make_settings(Example, values)
