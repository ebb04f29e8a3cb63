# gdrae_plus at its defaults, with no search, ranked against the benchmark's baselines.
benchmark: pictures
methods:
  plus_defaults: {use: gdrae_plus}
