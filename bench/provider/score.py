"""Hold `check`, which runs without a GPU here, to what record_graphs.py or placement.py saw of the CUDA provider."""

import argparse
import json
import os
import subprocess
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import onnx
from generator import generate, maker_of

Record = dict[str, Any]


def check(program: Path, model: Path) -> Record:
    command = [str(program), "check", str(model), "--device", "cpu", "--target", "ort-cuda", "--json"]
    return json.loads(subprocess.run(command, capture_output=True, text=True, check=False).stdout)


def report_for(record: Record, args: argparse.Namespace) -> Record:
    if "model" in record:
        return check(args.program, args.models / f"{record['model']}.onnx")
    graph = generate(record["seed"])
    assert graph, "the record is of another version of the generator"
    with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
        onnx.save(graph.model(record["outputs"]), file.name)
        return check(args.program, Path(file.name))


def judge(record: Record, report: Record, tally: Counter[str]) -> list[str]:
    """Counts the record, and says where the report is wrong."""
    wrong = []
    if "cuda" in record:
        errors = sorted({finding["id"] for finding in report["findings"] if finding["severity"] == "error"})
        kind = "work" if record["cuda"] == "works" else "fail or differ"
        tally[kind] += 1
        tally[f"{kind}, flagged"] += bool(errors)
        if bool(errors) == (kind == "work"):
            wrong.append(f"false alarm: {' '.join(errors)}" if errors else f"missed: {record['seen'][-150:]!r}")
    if "capture" in record:
        copies = sum(finding["id"] == "host-copy" for finding in report["findings"])
        tally["placed"] += 1
        tally["placed, same number of copies"] += copies == len(record["copies"])
        tally["placed, same capturability"] += report["cuda_graph"] == (record["capture"] == "works")
        if copies != len(record["copies"]):
            wrong.append(f"{copies} copies predicted, {len(record['copies'])} made")
        if report["cuda_graph"] != (record["capture"] == "works"):
            wrong.append(f"cuda_graph is {report['cuda_graph']}, but: {record['capture'][-100:]!r}")
    return wrong


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("records", type=Path)
    parser.add_argument("--models", type=Path, default=Path(), help="where the folders of placement.py lie")
    parser.add_argument("--program", type=Path, default=Path(__file__).parents[2] / "build/release/bin/onnxvet")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    args = parser.parse_args()
    records = [json.loads(line) for line in args.records.read_text().splitlines()]
    records = [record for record in records if record.get("cuda") != "invalid"]
    tally: Counter[str] = Counter()
    with ThreadPoolExecutor(args.jobs) as threads:
        for record, report in zip(records, threads.map(lambda one: report_for(one, args), records), strict=True):
            for how in judge(record, report, tally):
                name = record.get("model") or f"{record['seed']} {maker_of(record['seed'])[0].__name__}"
                print(f"{name}: {how}", flush=True)
    print("\n| Models | Count | Share |\n|---|--:|--:|")
    for kind, count in sorted(tally.items()):
        print(f"| {kind} | {count} | {count / tally[kind.partition(',')[0]]:.2%} |")


if __name__ == "__main__":
    main()
