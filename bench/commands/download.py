from argparse import Namespace

from ..data.download import download
from ..plugins.finding import find


def main(options: Namespace) -> int:
    for path in download(find("datasets", options.name, options.plugins)):
        print(path)
    return 0
