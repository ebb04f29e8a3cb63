# The alpha-model on the whole colour circle, on seeds that had no part in any choice.
seeds: [20, 21, 22, 23, 24, 25, 26, 27, 28, 29]
datasets:
  hues: {span: 1}
methods: [alpha]
metrics: [mig, identifiability, reconstruction]
