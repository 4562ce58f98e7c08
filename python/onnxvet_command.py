"""The `onnxvet` command of the wheel. It is outside the package so that it starts without importing that."""

import os
import signal
import sys


def main() -> None:
    program = os.path.join(os.path.dirname(os.path.abspath(__file__)), "onnxvet", "bin", "onnxvet")
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the program would inherit that
    os.execv(program, ["onnxvet", *sys.argv[1:]])
