"""The release, and the version of each stage whose results are stored."""

__version__ = "0.4.0"

# These stand in the keys of stored results in place of the harness's code. Raise one only when
# that stage gives other numbers than before: tests/test_stage_versions.py says when.
STAGE_VERSIONS = {"data": 1, "train": 1, "scoring": 3}
