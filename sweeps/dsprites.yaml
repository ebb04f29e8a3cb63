# A short trial of the five main methods on real dSprites, at full size.
# It needs `disbench download dsprites`, or `--set datasets.dsprites.path=FILE`.
seeds: 3
datasets:
  dsprites:
methods: [gdrae, alpha: {restarts: 2}, beta_vae, grae, rae, pca, untrained]
metrics: [mig, dci, identifiability, mcc, reconstruction]
train: {steps: 2000}
