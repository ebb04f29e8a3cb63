# The first two epochs of two published dSprites learning curves. docs/validation.md reads them.
seeds: [0]
datasets: [sprites]
methods:
  warmed_beta_vae: {beta: 4}
  warmed_beta_tcvae: {beta: 6.4}
  stratified_beta_tcvae: {beta: 6.4}
metrics: [mig, reconstruction]
train: {network: burgess, steps: 23040, lr: 0.0005, schedule: constant, precision: fp32}
