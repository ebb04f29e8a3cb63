"""Running named checks."""

from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple

from ..core.errors import InputError, describe
from ..plugins.sources import Plugin

# A check raises to fail. It may return a remark on something that is allowed.
Check = Callable[[], str | None]


class Finding(NamedTuple):
    name: str
    status: Literal["ok", "note", "FAIL"]
    message: str = ""


def require(condition: object, advice: str) -> None:
    if not condition:
        raise InputError(advice)


def run_checks(plugin: Plugin, first: Check, others: Iterable[Check]) -> list[Finding]:
    """If the first check fails, the others would only repeat its error."""
    findings = [_run(plugin, first)]
    return (
        findings if findings[0].status == "FAIL" else findings + [_run(plugin, c) for c in others]
    )


def _run(plugin: Plugin, check: Check) -> Finding:
    name = check.__name__.replace("_", " ")
    try:
        remark = check()
    except Exception as error:
        return Finding(name, "FAIL", describe(error, plugin.files))
    return Finding(name, "note", remark) if remark else Finding(name, "ok")
