"""A quick seeded run of bench/mutants.py: no planted fault passes `compare`."""

import re
import subprocess
import sys

import pytest
from conftest import PROGRAM, ROOT


@pytest.mark.parametrize("name", ["bert_dynamo", "lstm_tagger", "shufflenet_v2_dynamo", "superres"])
def test_no_mutant_escapes(tmp_path, name):
    subprocess.run([sys.executable, ROOT / "bench/hydrate.py", tmp_path, name], check=True)
    command = [sys.executable, ROOT / "bench/mutants.py", "--zoo", tmp_path, "--tool", PROGRAM, "--count", "15"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    counted, failed, _, _ = map(int, re.findall(r"\d+", done.stdout.splitlines()[-1]))
    assert counted == failed >= 5
