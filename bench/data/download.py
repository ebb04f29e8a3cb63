"""Fetching an official data set. Nothing but `disbench download` calls this."""

import tempfile
from pathlib import Path

import pooch

from ..core.errors import InputError, describe
from ..core.files import home
from ..plugins.loading import load_class
from ..plugins.sources import Plugin
from .dataset import Dataset, Stored


def download(plugin: Plugin) -> list[Path]:
    cls = load_class(plugin, Dataset)
    if not issubclass(cls, Stored):
        raise InputError(f"{plugin.name} is generated, so there is nothing to download")
    if not cls.downloads:
        raise InputError(
            f"{plugin.name} has no public download; give its file's `path` in the sweep"
        )
    folder = home() / "downloads"
    folder.mkdir(parents=True, exist_ok=True)
    for file in cls.downloads:
        try:
            if file.checksum:
                pooch.retrieve(file.url, file.checksum, file.name, folder, progressbar=True)
            elif not (folder / file.name).exists():
                # With no published checksum, a file is kept only once it has been read through.
                with tempfile.TemporaryDirectory(dir=folder) as scratch:
                    fetched = Path(
                        pooch.retrieve(file.url, None, file.name, scratch, progressbar=True)
                    )
                    cls.read_through(fetched)
                    fetched.replace(folder / file.name)
        except Exception as error:
            raise InputError(f"{file.name} was not kept: {describe(error)}") from error
    return [folder / file.name for file in cls.downloads]
