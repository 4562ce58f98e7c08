"""Ask ONNX Runtime's CUDA provider for each model's host copies and for a CUDA graph. Writes one JSON object a line."""

import argparse
import json
import multiprocessing
import tempfile
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime

CUDA_OPTIONS = {"use_tf32": "0", "cudnn_conv_algo_search": "HEURISTIC"}
WORKS, REFUSED = "works", "refused"
Feeds = dict[str, np.ndarray]


def open_session(model: bytes | Path, saved: str = "", **settings: str) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    options.optimized_model_filepath = saved
    providers = [("CUDAExecutionProvider", CUDA_OPTIONS | settings)]
    session = onnxruntime.InferenceSession(model, options, providers, enable_fallback=False)
    if "CUDAExecutionProvider" not in session.get_providers():
        raise SystemExit("the CUDA provider does not start")
    return session


def copies_in(graph: onnx.GraphProto) -> list[str]:
    """Each as its operator and the value that it reads."""
    found = [f"{node.op_type} {node.input[0]}" for node in graph.node if node.op_type.startswith("Memcpy")]
    return found + [copy for node in graph.node for attribute in node.attribute for copy in copies_in(attribute.g)]


def host_copies(model: bytes | Path, **settings: str) -> list[str]:
    with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
        open_session(model, file.name, **settings)
        return copies_in(onnx.load(file.name).graph)


def capture(model: bytes | Path, feeds: Feeds, **settings: str) -> str:
    """WORKS if a CUDA graph's replays give a plain run's outputs, REFUSED if no session is made, or the fault."""
    try:
        session = open_session(model, enable_cuda_graph="1", **settings)
    except Exception:
        return REFUSED
    try:
        expected = open_session(model, **settings).run(None, feeds)
        binding = session.io_binding()
        inputs = {name: onnxruntime.OrtValue.ortvalue_from_numpy(array, "cuda") for name, array in feeds.items()}
        outputs = [onnxruntime.OrtValue.ortvalue_from_numpy(np.zeros_like(array), "cuda") for array in expected]
        for name, value in inputs.items():
            binding.bind_ortvalue_input(name, value)
        for declared, value in zip(session.get_outputs(), outputs, strict=True):
            binding.bind_ortvalue_output(declared.name, value)
        for _ in range(3):
            for value, array in zip(outputs, expected, strict=True):
                value.update_inplace(np.zeros_like(array))
            session.run_with_iobinding(binding)
        pairs = [(value.numpy(), array) for value, array in zip(outputs, expected, strict=True)]
    except Exception as error:
        return str(error)
    return WORKS if all(np.allclose(a, b, rtol=1e-2, atol=1e-2, equal_nan=True) for a, b in pairs) else "other values"


def feeds_for(path: Path) -> Feeds:
    """At the first shapes, and within the ranges, of the JSON file beside the model."""
    case, random = json.loads(path.with_suffix(".json").read_text()), np.random.default_rng(0)
    graph, feeds = onnx.load(path).graph, {}
    for given in graph.input:
        if any(given.name == tensor.name for tensor in graph.initializer):
            continue
        tensor = given.type.tensor_type
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        shape = case.get("shapes", [{}])[0].get(given.name, [size.dim_value for size in tensor.shape.dim])
        low, high = case.get("ranges", {}).get(given.name, (0, 1))
        feeds[given.name] = np.asarray(random.uniform(low, high, shape), dtype)
    return feeds


def observe(path: Path, settings: dict[str, str]) -> dict[str, Any]:
    record = {"model": f"{path.parent.name}/{path.stem}", "settings": settings}
    # A process for each model, because a failed capture leaves CUDA unusable.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        copies = process.submit(host_copies, path, **settings).result()
        try:
            captured = process.submit(capture, path, feeds_for(path), **settings).result()
        except BrokenProcessPool:
            captured = "the process died"
    return record | {"copies": copies, "capture": captured}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("folders", type=Path, nargs="+", help="of NAME.onnx and NAME.json, as bench/hydrate.py writes")
    parser.add_argument("--prefer-nhwc", action="store_true")
    parser.add_argument("--jobs", type=int, default=8)
    args = parser.parse_args()
    paths = [path for folder in args.folders for path in sorted(folder.glob("*.onnx"))]
    settings = {"prefer_nhwc": "1"} if args.prefer_nhwc else {}
    with args.out.open("w") as out, ThreadPoolExecutor(args.jobs) as threads:
        for record in threads.map(lambda path: observe(path, settings), paths):
            print(json.dumps(record), file=out, flush=True)


if __name__ == "__main__":
    main()
