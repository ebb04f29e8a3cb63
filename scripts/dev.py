"""Make the pinned environment in .venv, then run a sweep or the checks in it.

python3 scripts/dev.py run sweep.yaml [--jobs N ...]
python3 scripts/dev.py check [pytest's arguments]
python3 scripts/dev.py floors
python3 scripts/dev.py install

With DISBENCH_UV=1, uv installs the libraries. It is faster than pip, but ignores pip's settings.
"""

import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VERSION = (ROOT / ".python-version").read_text().strip()
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def call(*command: str | Path, cwd: Path | None = None) -> None:
    if status := subprocess.run(command, cwd=cwd).returncode:
        sys.exit(status)


def python(*arguments: str | Path, cwd: Path | None = None) -> None:
    call(PYTHON, *arguments, cwd=cwd)


def pip_install(*arguments: str | Path) -> None:
    if os.environ.get("DISBENCH_UV"):
        python("-m", "pip", "install", "--quiet", "uv")
        python("-m", "uv", "pip", "install", "--quiet", "--python", PYTHON, *arguments)
    else:
        # The floors differ on purpose from what .venv holds.
        python("-m", "pip", "install", "--quiet", "--no-warn-conflicts", *arguments)


def install() -> None:
    pins, installed = ROOT / "requirements-dev.txt", ENVIRONMENT / "installed.txt"
    settings = ENVIRONMENT / "pyvenv.cfg"
    if not settings.exists() or f"= {VERSION}." not in settings.read_text():
        call(interpreter(), "-m", "venv", "--clear", ENVIRONMENT)
    if not installed.exists() or installed.read_bytes() != pins.read_bytes():
        print("Installing the environment in .venv", flush=True)
        pip_install("-r", pins, "--editable", ROOT)
        shutil.copy(pins, installed)


def interpreter() -> str:
    """Of the version in .python-version, which is the latest that every library has a build for."""
    if platform.python_version().startswith(f"{VERSION}."):
        return sys.executable
    return shutil.which(f"python{VERSION}") or sys.exit(f"Install Python {VERSION} first.")


def check(*arguments: str) -> None:
    python("-m", "ruff", "check", cwd=ROOT)
    python("-m", "ruff", "format", "--check", cwd=ROOT)
    python("-m", "mypy", "--num-workers", "2", cwd=ROOT)
    call(PYTHON.with_name("lint-imports"), "--no-logo", cwd=ROOT)
    python("-m", "pytest", "--numprocesses", "2", "--dist", "worksteal", *arguments, cwd=ROOT)


def floors() -> None:
    """Run a sweep with each dependency at the lowest version that pyproject.toml allows.

    torch stays as it is, since its other builds are several gigabytes.
    """
    import tomllib  # here, so that an older Python can start the other commands

    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    ranges = [line for line in project["dependencies"] if not line.startswith("torch")]
    pins = [line.partition(",")[0].replace(">=", "==") for line in ranges]
    lowest = ENVIRONMENT / "floors"
    shutil.rmtree(lowest, ignore_errors=True)
    pip_install("--no-compile", "--target", lowest, *pins)
    os.environ["PYTHONPATH"] = str(lowest)
    python(ROOT / "scripts/smoke.py")


def main(command: str = "", *arguments: str) -> None:
    if command not in ("run", "check", "floors", "install"):
        sys.exit(__doc__)
    # Or each of the tests' many processes would compile the project anew.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    install()
    if command == "run":
        python(ROOT / "run_bench.py", *arguments)
    elif command == "check":
        check(*arguments)
    elif command == "floors":
        floors()


if __name__ == "__main__":
    main(*sys.argv[1:])
