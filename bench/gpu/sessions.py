#!/usr/bin/env python3
"""How much faster is `onnxvet.session` on a tuned model than a plain session of the export, from NumPy to NumPy?

The two take turns. The time is the median at the first shapes of the NAME.json beside the export. With --mixed-sizes it
is the sum over 50 images of random sizes, each run once.
"""

import argparse
import statistics
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnxruntime
import onnxvet

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from common import Feeds, make_feeds, print_header, print_row, read_spec

RUNS, IMAGES = 300, 50
SIDES = range(320, 961, 32)


def images(input_name: str) -> Iterator[Feeds]:
    random = np.random.default_rng(0)
    for _ in range(IMAGES):
        yield {input_name: random.uniform(-1, 1, (1, 3, *random.choice(SIDES, 2))).astype(np.float32)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("export", type=Path)
    parser.add_argument("tuned", type=Path)
    parser.add_argument("--mixed-sizes", action="store_true", help="for a model of one image, such as a text detector")
    args = parser.parse_args()
    plain = onnxruntime.InferenceSession(args.export, providers=["CUDAExecutionProvider"])
    if "CUDAExecutionProvider" not in plain.get_providers():
        parser.error("ONNX Runtime's CUDA provider does not load")
    sessions = plain, onnxvet.session(args.tuned)
    usual = make_feeds(plain, read_spec(args.export))
    for session in sessions:
        session.run(None, usual)

    milliseconds: tuple[list[float], list[float]] = [], []
    largest_difference = 0.0
    for feeds in images(plain.get_inputs()[0].name) if args.mixed_sizes else [usual] * RUNS:
        outputs = []
        for session, times in zip(sessions, milliseconds, strict=True):
            start = time.perf_counter()
            outputs.append(session.run(None, feeds)[0])
            times.append((time.perf_counter() - start) * 1e3)
        largest_difference = np.maximum(largest_difference, np.abs(outputs[1] - outputs[0]).max())

    before, after = (sum(times) if args.mixed_sizes else statistics.median(times) for times in milliseconds)
    print_header(["Model", "Plain (ms)", "Tuned (ms)", "Times as fast", "Largest difference"])
    print_row([args.export.stem, f"{before:.3f}", f"{after:.3f}", f"{before / after:.2f}", f"{largest_difference:.2g}"])


if __name__ == "__main__":
    main()
