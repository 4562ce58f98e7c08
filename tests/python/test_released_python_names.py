"""Every Python name in tests/released/names.toml still works."""

import dataclasses
import inspect
from pathlib import Path

import onnxvet
import pytest
import tomllib
from onnxvet import options

RELEASED = tomllib.loads((Path(__file__).parents[1] / "released/names.toml").read_text())["python"]


def test_the_package_exports_them():
    exported = {*RELEASED["functions"], *RELEASED["attributes"], *RELEASED["errors"]}
    assert exported - set(onnxvet.__all__) == set()
    assert all(issubclass(getattr(onnxvet, name), onnxvet.Error) for name in RELEASED["errors"])
    assert onnxvet.ValidationError("a report").report == "a report"
    assert isinstance(onnxvet.__version__, str)
    assert set(RELEASED["types_of_options"]) - set(dir(options)) == set()


@pytest.mark.parametrize("name", RELEASED["functions"])
def test_parameters_keep_their_names_and_places(name):
    released = RELEASED["functions"][name]
    positional = released["required"] + released["optional"]
    signature = inspect.signature(getattr(onnxvet, name))
    assert list(signature.bind(*positional).arguments) == positional
    signature.bind(**dict.fromkeys(released["required"]))


@pytest.mark.parametrize("name", [name for name, released in RELEASED["functions"].items() if released["keywords"]])
def test_keywords(name, tmp_path):
    released, function = RELEASED["functions"][name], getattr(onnxvet, name)
    paths = [tmp_path / "missing.onnx"] * len(released["required"])
    # An unknown keyword is a TypeError, and comes before the Error of a missing file.
    with pytest.raises(TypeError):
        function(*paths, never_released=None, config=tmp_path / "missing.toml")
    for keyword in released["keywords"]:
        with pytest.raises(onnxvet.Error):
            function(*paths, **{keyword: None, "config": tmp_path / "missing.toml"})


@pytest.mark.parametrize("name", RELEASED["attributes"])
def test_attributes(name):
    kind = getattr(onnxvet, name)
    present = {field.name for field in dataclasses.fields(kind)} | set(dir(kind))
    assert set(RELEASED["attributes"][name]) - present == set()
