# The protocol of Locatello et al. 2019, as disentanglement_lib has it: 1,800 runs on each data set.
# Fetch the data with `disbench download`. docs/validation.md says what the study holds besides.
seeds: 50
datasets:
  dsprites: &every_row {train_on_scored: true, draw_scored: true}
  color_dsprites: *every_row
  noisy_dsprites: *every_row
  scream_dsprites: *every_row
  cars3d: *every_row
  smallnorb: *every_row
  shapes3d: *every_row
methods:
  beta_vae: {beta: [1, 2, 4, 6, 8, 16]}
  annealed_vae: {capacity: [5, 10, 25, 50, 75, 100], gamma: 1000}
  factor_vae: {gamma: [10, 20, 30, 40, 50, 100]}
  beta_tcvae: {beta: [1, 2, 4, 6, 8, 10]}
  dip_vae_i: {use: dip_vae, variant: I, strength: [1, 2, 5, 10, 20, 50]}
  dip_vae_ii: {use: dip_vae, variant: II, strength: [1, 2, 5, 10, 20, 50]}
metrics:
  mig: &binned {outliers: keep, most_rows: 10000}
  dci: {outliers: keep, estimator: reference}
  sap: {outliers: keep}
  modularity: *binned
  explicitness: {outliers: keep}
  factor_vae_score: &unscaled {outliers: keep, rescale: false}
  beta_vae_score: *unscaled
  bernoulli_loss: {sampled: true}
train:
  {steps: 3e5, batch_size: 64, lr: 1e-4, schedule: constant, latents: 10, network: locatello, precision: fp32}
