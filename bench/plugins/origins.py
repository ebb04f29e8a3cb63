"""What a plug-in's results are made from, part by part. Keys are digests of these."""

import json
from typing import Any

from ..core.versions import STAGE_VERSIONS
from .sources import Plugin

# Each part's name reads as a subject of "... changed", which is how a user is told about it.
Origin = dict[str, str]
STAGES = {"datasets": "data", "methods": "train", "metrics": "scoring", "networks": "train"}


def code_origin(plugin: Plugin) -> Origin:
    stage = STAGES[plugin.kind]
    return {
        "the plug-in": plugin.name,
        f"the version of disbench's {stage} stage": str(STAGE_VERSIONS[stage]),
        **{f"the code of {module}": code for module, code in plugin.code.items()},
    }


def options_origin(options: dict[str, Any]) -> Origin:
    """From options whose files have been replaced by their content."""
    return {f"option {name}": json.dumps(value, sort_keys=True) for name, value in options.items()}
