# gdrae_plus at its defaults, which were chosen on seed 100. docs/methods.md reads the results.
seeds: [10, 11]
datasets:
  rooms: {size: 32}
  sprites: {size: 32}
methods: [gdrae_plus, ica, pca]
metrics: [identifiability, dci, mig, reconstruction, active_latents]
train: {steps: 10000}
