# What models score after a single step, to show how little a low score on `sprites` means.
# docs/benchmarks.md reads the results.
seeds: [30, 31, 32, 33, 34]
datasets: {sprites: {size: 32}}
methods: [beta_tcvae, untrained]
metrics: [identifiability]
train: {steps: 1}
