"""`python run_bench.py SWEEP` is `disbench run SWEEP`."""

import sys

from disbench.bench.cli import main

if __name__ == "__main__":
    sys.exit(main(["run", *sys.argv[1:]]))
