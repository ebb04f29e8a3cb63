import shlex
import shutil
from argparse import Namespace

from ..core.errors import InputError
from ..sweep.reading import STARTER


def main(options: Namespace) -> int:
    sources = sorted(path for path in STARTER.rglob("*") if path.suffix in (".py", ".yaml"))
    targets = [options.folder / path.relative_to(STARTER) for path in sources]
    for target in targets:
        if target.exists():
            raise InputError(f"{target} already exists, so nothing was written")
        if blocking := [folder for folder in target.parents if folder.is_file()]:
            raise InputError(f"{blocking[0]} is a file, so nothing was written")
    for source, target in zip(sources, targets, strict=True):
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)
        print(f"Wrote {target}")
    print(f"Next: cd {shlex.quote(str(options.folder))} && disbench run sweep.yaml")
    return 0
