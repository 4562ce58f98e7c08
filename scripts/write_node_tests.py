"""Writes ONNX's node tests as folders of files: `write_node_tests.py [FOLDER]`.

ONNX's package holds them only as the code that makes them. By default they go beside its other test data.
"""

import shutil
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.loader import DATA_DIR, load_node_model_tests

ENCODERS: dict[str, Callable[..., Any]] = {
    "tensor_type": numpy_helper.from_array,
    "sequence_type": numpy_helper.from_list,
    "optional_type": numpy_helper.from_optional,
    "map_type": numpy_helper.from_dict,
}


def encoded(value: Any, declared: onnx.ValueInfoProto) -> bytes:
    if not isinstance(value, onnx.TensorProto):
        value = ENCODERS[declared.type.WhichOneof("value")](value, declared.name)
    return bytes(value.SerializeToString())


def write_node_tests(root: Path) -> None:
    np.random.seed(0)
    warnings.simplefilter("ignore")  # the cases overflow on purpose
    shutil.rmtree(root, ignore_errors=True)
    for case in load_node_model_tests():
        if case.model is None or case.data_sets is None:
            continue
        graph = case.model.graph
        for number, (inputs, outputs) in enumerate(case.data_sets):
            folder = root / case.name / f"test_data_set_{number}"
            folder.mkdir(parents=True)
            for role, values, declared in [("input", inputs, graph.input), ("output", outputs, graph.output)]:
                for index, value in enumerate(values):
                    (folder / f"{role}_{index}.pb").write_bytes(encoded(value, declared[index]))
        onnx.save(case.model, root / case.name / "model.onnx")


if __name__ == "__main__":
    write_node_tests(Path(sys.argv[1]) if sys.argv[1:] else Path(DATA_DIR, "node"))
