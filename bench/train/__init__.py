"""One trainer and one set of networks for every method."""
