# A short trial of the five main methods on real dSprites, at full size.
# Put the official file, or a subset of it, at the path below.
seeds: 3
datasets:
  dsprites: {path: ../data/dsprites.npz}
methods: [gdrae, alpha: {restarts: 2}, beta_vae, grae, rae, pca, untrained]
metrics: [mig, dci, identifiability, mcc, reconstruction]
train: {steps: 2000}
