"""A benchmark harness for disentangled representation learning."""

from pathlib import Path

import lazy_loader

# An install has bench/ and the plug-in folders inside this package, and a checkout has links to
# them. Where git could not make links, as on Windows, they are found beside the package instead.
if not (Path(__file__).parent / "bench").is_dir():
    __path__.append(str(Path(__file__).parent.parent))

# The public names are listed in __init__.pyi. Each is imported on first use, since torch takes a
# second to load and neither `--help` nor `score` needs it.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
