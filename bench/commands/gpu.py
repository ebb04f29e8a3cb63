import tempfile
from argparse import Namespace
from pathlib import Path

from ..api.gpu_report import GPUReport


def main(options: Namespace) -> int:
    passed = True
    with tempfile.TemporaryDirectory() as scratch:
        for part in GPUReport("cpu" if options.rehearse else "cuda", Path(scratch)):
            verdict = "" if part.passed else ": FAILED"
            print(f"## {part.title}{verdict}\n\n{part.text}\n", flush=True)
            passed &= part.passed
    return int(not passed)
