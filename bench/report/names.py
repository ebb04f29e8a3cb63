"""What methods and scores are called in a paper."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from pylatexenc.latex2text import LatexNodes2Text

from ..store.records import Manifest

LONE_SYMBOL = re.compile(r"(\\[a-zA-Z]+)?")


@dataclass(frozen=True)
class Name:
    """Text and LaTeX maths in turn. Only a title has maths: in a label, a $ is a dollar sign."""

    parts: tuple[str, ...]

    @classmethod
    def of(cls, title: str, label: str) -> Name:
        return cls(tuple(title.split("$")) if title else (label,))

    def then(self, text: str) -> Name:
        return Name((*self.parts[:-1], self.parts[-1] + text))

    def __str__(self) -> str:
        """With its maths in Unicode."""
        return self.written(str, in_unicode)

    def written(self, text: Callable[[str], str], maths: Callable[[str], str]) -> str:
        """`text` and `maths` each write their own parts. A lone symbol counts as text."""
        pieces = []
        for number, part in enumerate(self.parts):
            if number % 2 == 0:
                pieces.append(text(part))
            elif LONE_SYMBOL.fullmatch(part):
                pieces.append(text(in_unicode(part)))
            else:
                pieces.append(maths(part))
        return "".join(pieces)


def in_unicode(maths: str) -> str:
    return LatexNodes2Text().latex_to_text(f"${maths}$")


def method_names(manifest: Manifest) -> dict[str, Name]:
    """With a method's supervision, if it has any."""
    names, supervisions = {}, manifest.supervisions
    for method in manifest.methods:
        supervision = supervisions.get(method.label, "none")
        name = Name.of(method.title, method.label)
        names[method.label] = name if supervision == "none" else name.then(f" ({supervision})")
    return names


def score_names(manifest: Manifest) -> dict[str, Name]:
    """`dci_completeness` is "DCI completeness", and `active_latents` is "Active latents"."""
    names = {}
    for score, metric in manifest.scores.items():
        words = score.replace("_", " ")
        ending = words.removeprefix(metric.name.replace("_", " "))
        title = metric.title + ending if metric.title and ending != words else ""
        names[score] = Name.of(title, words[:1].upper() + words[1:])
    return names
