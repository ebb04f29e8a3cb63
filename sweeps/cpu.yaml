# The published methods at their defaults, on manifolds and small pictures. docs/methods.md reads the results.
seeds: [10, 11, 12, 13, 14, 15, 16]
datasets:
  sector:
  scroll: {dim: 3}
  swirl: {dim: 3}
  sprites: {size: 16, steps: 1200}
  rooms: {size: 16, steps: 1200}
methods:
  ae:
  alpha: {restarts: 1}
  annealed_vae:
  beta_tcvae:
  beta_vae:
  dip_vae_i: {use: dip_vae, variant: I}
  dip_vae_ii: {use: dip_vae, variant: II}
  factor_vae: {discriminator_width: 64}
  gdrae:
  gdrae_flow: {flow_width: 32}
  grae:
  qlae:
  rae:
  tripod:
  ica:
  pca:
  untrained:
metrics: [identifiability, mcc, mig, reconstruction]
train: {steps: 3000}
