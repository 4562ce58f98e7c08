"""Runs a model on ONNX Runtime with the settings that `tune` wrote beside it."""

from __future__ import annotations

import functools
import json
import os
import threading
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from . import _core
from ._arguments import encoded_path
from .options import FilePath

_CUDA = "CUDAExecutionProvider"
_CUDA_GRAPH = "enable_cuda_graph"
_NO_GRAPH = -1

Inputs = Mapping[str, Any]


@dataclass(frozen=True)
class _Settings:
    provider: str | None = None
    provider_options: Mapping[str, str] | None = None
    session_config: Mapping[str, str] | None = None
    graph_optimization_level: str = "ORT_ENABLE_ALL"
    tuned_shapes: Sequence[Mapping[str, list[int]]] = ()


def _read_settings(path: FilePath) -> _Settings:
    document, notes = _core.session_settings(encoded_path(path))
    for note in notes:
        warnings.warn(note, stacklevel=4)
    return _Settings(**json.loads(document))


def _run_options(graph_id: int) -> Any:
    import onnxruntime

    options = onnxruntime.RunOptions()
    options.add_run_config_entry("gpu_graph_id", str(graph_id))
    return options


def _narrow_into(halves: Any, array: Any) -> Any:
    _core.narrow(array if array.flags.c_contiguous and array.flags.aligned else array.copy(), halves.view("uint16"))
    return halves


class _Replay:
    """A CUDA graph for one set of input shapes, with the buffers that it reads and writes."""

    def __init__(self, session: Any, graph_id: int, inputs: Inputs, device_id: int) -> None:
        import numpy
        import onnxruntime

        on_gpu = functools.partial(onnxruntime.OrtValue.ortvalue_from_numpy, device_type="cuda", device_id=device_id)
        self._session, self._options, self._binding = session, _run_options(graph_id), session.io_binding()
        # Buffers of their own: in the session's arena they could overlap the scratch space of another graph.
        outputs = session.run(None, inputs, _run_options(_NO_GRAPH))
        self._inputs = {name: on_gpu(array) for name, array in inputs.items()}
        self._outputs = {info.name: on_gpu(array) for info, array in zip(session.get_outputs(), outputs, strict=True)}
        self._halves = {name: numpy.empty(one.shape, one.dtype) for name, one in inputs.items() if one.dtype == "f2"}
        for name, buffer in self._inputs.items():
            self._binding.bind_ortvalue_input(name, buffer)
        for name, buffer in self._outputs.items():
            self._binding.bind_ortvalue_output(name, buffer)

    def run(self, output_names: Sequence[str] | None, inputs: Inputs) -> list[Any]:
        for name, array in inputs.items():
            if array.size:
                is_too_wide = name in self._halves and array.itemsize > self._halves[name].itemsize
                self._inputs[name].update_inplace(_narrow_into(self._halves[name], array) if is_too_wide else array)
        self._session.run_with_iobinding(self._binding, self._options)
        return [self._outputs[name].numpy() for name in output_names or self._outputs]


class Session:
    """A tuned model, ready to run. It has the methods of an onnxruntime.InferenceSession, and threads may share it."""

    def __init__(self, path: FilePath, device_id: int = 0, custom_ops: Sequence[FilePath] = ()) -> None:
        if not isinstance(path, str | os.PathLike):
            raise _core.Error("a session needs the model's path, since its settings lie beside it")
        if not os.path.isfile(path):
            raise _core.Error(f"cannot read {path}: there is no such file")
        self._custom_ops = [custom_ops] if isinstance(custom_ops, str | os.PathLike) else custom_ops
        self._path, self._device_id = os.fspath(path), device_id
        self._settings = _read_settings(path)
        self._options = dict(self._settings.provider_options or {})
        wants_graphs = self._options.pop(_CUDA_GRAPH, "0") == "1" and self._settings.provider == _CUDA
        self._lock = threading.Lock()
        self._replays: dict[int, _Replay] = {}
        self._replays_by_signature: dict[tuple[Any, ...], _Replay] = {}
        self._first = self._open(with_graphs=wants_graphs)
        self._has_graphs = wants_graphs and _CUDA in self._first.get_providers()
        self._plain_session = None if self._has_graphs else self._first
        self._types = {info.name: info.type for info in self._first.get_inputs()}
        self._output_names = {info.name for info in self._first.get_outputs()}

    def run(self, output_names: Sequence[str] | None, input_feed: Inputs, run_options: Any = None) -> list[Any]:
        """As InferenceSession.run. A float32 array is converted for an input that tuning made float16."""
        may_replay = self._has_graphs and run_options is None and self._output_names.issuperset(output_names or ())
        if may_replay and (replay := self._replay_for(input_feed)):
            with self._lock:
                return replay.run(output_names, input_feed)
        return self._plain().run(output_names, self._converted(input_feed), run_options)  # type: ignore[no-any-return]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        # Any other way to run would replay a graph on buffers that are not its own.
        return getattr(self._first if name.startswith("get_") else self._plain(), name)

    def _replay_for(self, input_feed: Inputs) -> _Replay | None:
        """The answer is kept, since a small model runs for only a few hundred microseconds."""
        import numpy

        if not all(isinstance(value, numpy.ndarray) for value in input_feed.values()):
            return None
        signature = tuple((name, array.shape, array.dtype) for name, array in input_feed.items())
        if signature not in self._replays_by_signature:
            shapes = self._tuned_shapes_of(input_feed)
            if shapes is None:
                return None
            with self._lock:
                if shapes not in self._replays:
                    inputs = self._converted(input_feed)
                    self._replays[shapes] = _Replay(self._first, shapes + 1, inputs, self._device_id)
                self._replays_by_signature[signature] = self._replays[shapes]
        return self._replays_by_signature[signature]

    def _is_too_wide(self, name: str, value: Any) -> bool:
        return self._types.get(name) == "tensor(float16)" and getattr(value, "dtype", None) == "float32"

    def _converted(self, inputs: Inputs) -> Inputs:
        import numpy

        return {
            name: _narrow_into(numpy.empty(value.shape, "f2"), value) if self._is_too_wide(name, value) else value
            for name, value in inputs.items()
        }

    def _tuned_shapes_of(self, inputs: Inputs) -> int | None:
        """Their index. Inputs of a wrong type have none, and so get ONNX Runtime's own error."""
        for name, array in inputs.items():
            if self._types.get(name) != _type_name(array.dtype) and not self._is_too_wide(name, array):
                return None
        shapes = {name: list(array.shape) for name, array in inputs.items()}
        return next((i for i, tuned in enumerate(self._settings.tuned_shapes) if tuned == shapes), None)

    def _plain(self) -> Any:
        """The session without graphs, which takes any shape. It is opened when it is first needed."""
        with self._lock:
            if self._plain_session is None:
                self._plain_session = self._open(with_graphs=False)
            return self._plain_session

    def _open(self, with_graphs: bool) -> Any:
        import onnxruntime

        settings, options = self._settings, onnxruntime.SessionOptions()
        options.graph_optimization_level = getattr(
            onnxruntime.GraphOptimizationLevel, settings.graph_optimization_level
        )
        for key, value in (settings.session_config or {}).items():
            options.add_session_config_entry(key, value)
        for library in self._custom_ops:
            options.register_custom_ops_library(os.path.abspath(library))
        has_cuda = _CUDA in onnxruntime.get_available_providers()
        if settings.provider == _CUDA and not has_cuda:
            raise _core.Error(f"{self._path} was tuned for the CUDA provider; install onnxruntime-gpu")
        if (settings.provider or (_CUDA if has_cuda else None)) != _CUDA:
            return onnxruntime.InferenceSession(self._path, options, ["CPUExecutionProvider"])
        if hasattr(onnxruntime, "preload_dlls"):  # from 1.21: finds the CUDA and cuDNN that pip installed
            onnxruntime.preload_dlls()
        cuda = self._options | {"device_id": str(self._device_id), _CUDA_GRAPH: str(int(with_graphs))}
        return onnxruntime.InferenceSession(self._path, options, [(_CUDA, cuda)])


@functools.cache
def _type_name(dtype: Any) -> str | None:
    own_names = {"float32": "float", "float64": "double"}
    return f"tensor({own_names.get(dtype.name, dtype.name)})" if dtype.isnative else None


def session(model: FilePath, *, device_id: int = 0, custom_ops: Sequence[FilePath] = ()) -> Session:
    """Opens a model that `tune` wrote, with the settings beside it. Without any, it gets a default session."""
    return Session(model, device_id, custom_ops)
