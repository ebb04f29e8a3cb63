import sys

from disbench.bench.cli import main

sys.exit(main())
