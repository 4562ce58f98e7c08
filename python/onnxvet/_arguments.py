"""Turns Python's values into what the C++ library takes: models as paths or bytes, and options as text."""

import difflib
import numbers
import os
from collections.abc import Iterable, Iterator, Mapping, Set
from typing import Any, Protocol, TypeAlias

from . import _core
from .options import FilePath


class Serializable(Protocol):
    """An onnx.ModelProto, without a dependency on onnx."""

    def SerializeToString(self) -> bytes: ...


Model: TypeAlias = FilePath | bytes | bytearray | memoryview | Serializable

# ONNX's TensorProto.DataType by the name of a numpy type
_ELEMENT_TYPES = {
    "float32": 1, "uint8": 2, "int8": 3, "uint16": 4, "int16": 5, "int32": 6, "int64": 7, "bool": 9, "float16": 10,
    "float64": 11, "uint32": 12, "uint64": 13, "complex64": 14, "complex128": 15, "bfloat16": 16,
}  # fmt: skip
_STRING = 8
_NAMED_VALUES = {"dim", "fix_dim", "input_shape", "test_shape", "test_range", "output_tolerance"}
_PATHS = {"custom_ops", "ort_library", "repair", "report", "test_data", "write_config"}
_PRINTING = {"json", "quiet", "verbose"}


def encoded_path(path: FilePath) -> bytes:
    encoded = os.fsencode(path)
    if b"\0" in encoded:  # the system would take it for the end, and use another file
        raise _core.Error(f"the path {path!r} holds a null character")
    return encoded


def source(model: Model) -> tuple[bytes, bytes | None]:
    if isinstance(model, str | os.PathLike):
        return encoded_path(model), None
    if isinstance(model, bytes | bytearray | memoryview):
        return b"", bytes(model)
    if not hasattr(model, "SerializeToString") or not hasattr(model, "ir_version"):
        raise TypeError(f"a model is a path, bytes or an onnx.ModelProto, not {type(model).__name__}")
    try:
        return b"", model.SerializeToString()
    except Exception as error:  # its class depends on protobuf's version
        raise _core.Error(
            f"the ModelProto cannot be encoded ({error}); over 2 GB, save it and pass its path"
        ) from error


def keyword_names(command: _core.Command) -> set[str]:
    return {name.replace("-", "_") for name in _core.option_names(command)} - _PRINTING | {"config"}


def prepare(command: _core.Command, options: Mapping[str, Any]) -> _core.Call:
    _refuse_unknown(command, options)
    keywords, inputs = [], []
    for name, value in options.items():
        if value is None or name == "config":
            continue
        for item in _items(name, value):
            if name == "test_data" and not isinstance(item, str | os.PathLike):
                inputs.append(_arrays(item))
            else:
                encode = encoded_path if name in _PATHS else os.fsencode
                keywords += [(name, encode(text)) for text in _texts(name, item)]
    return _core.Call(command, encoded_path(options.get("config") or ""), keywords, inputs)


def _refuse_unknown(command: _core.Command, names: Iterable[str]) -> None:
    known = keyword_names(command)
    for name in set(names) - known:
        hint = "".join(f"; did you mean {meant!r}?" for meant in difflib.get_close_matches(name, known, n=1))
        raise TypeError(f"{command.name}() got an unexpected keyword argument {name!r}{hint}")


def _items(name: str, value: Any) -> list[Any]:
    if not isinstance(value, list | tuple | Set | Iterator):
        return [value]
    items = list(value)
    is_bare_shape = name in _NAMED_VALUES and any(isinstance(item, numbers.Real) for item in items)
    return [items] if is_bare_shape else items


def _texts(name: str, item: Any) -> list[str]:
    if name.endswith("_version") and isinstance(item, float):
        raise TypeError(f"{name} must be a string, or 1.20 would be read as 1.2")
    if name not in _NAMED_VALUES or not isinstance(item, Mapping):
        return [_text(item)]
    texts = [f"'{key or ''}':{_text(value)}" for key, value in item.items()]
    return [" ".join(texts)] if name == "test_shape" and texts else texts  # the shapes of one mapping are one run


def _text(value: Any) -> str:
    if value is None:  # an axis that stays dynamic
        return "-1"
    if hasattr(value, "tolist"):  # numpy's
        value = value.tolist()
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, str | bytes | os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, Iterable):
        return f"[{','.join(map(_text, value))}]"
    return str(value)


def _arrays(inputs: Any) -> dict[str, tuple[int, list[int], bytes, list[str]]]:
    import numpy  # only for those who pass arrays

    arrays = {}
    for name, value in (inputs if isinstance(inputs, Mapping) else {"": inputs}).items():
        array = numpy.asarray(value)
        if array.dtype.kind in "OSU" and all(isinstance(item, str | bytes) for item in array.flat):
            strings = [item.decode() if isinstance(item, bytes) else str(item) for item in array.flat]
            arrays[name] = (_STRING, list(array.shape), b"", strings)
            continue
        if array.dtype.name not in _ELEMENT_TYPES:
            raise TypeError(
                f"test_data: input {name!r} has the type {array.dtype}, which holds neither numbers nor strings"
            )
        native = array.astype(array.dtype.newbyteorder("="), copy=False)
        arrays[name] = (_ELEMENT_TYPES[array.dtype.name], list(array.shape), native.tobytes(), [])
    return arrays
