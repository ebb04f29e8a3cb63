# The protocol of Locatello et al. 2019, on the look-alike of dSprites: 1,800 runs.
# For their data sets, add dsprites, shapes3d, cars3d or smallnorb after `disbench download`.
seeds: 50
datasets: [sprites]
methods:
  beta_vae: {beta: [1, 2, 4, 6, 8, 16]}
  annealed_vae: {capacity: [5, 10, 25, 50, 75, 100]}
  factor_vae: {gamma: [10, 20, 30, 40, 50, 100]}
  beta_tcvae: {beta: [1, 2, 4, 6, 8, 10]}
  dip_vae_i: {use: dip_vae, variant: I, strength: [1, 2, 5, 10, 20, 50]}
  dip_vae_ii: {use: dip_vae, variant: II, strength: [1, 2, 5, 10, 20, 50]}
metrics: [mig, dci, sap, modularity, factor_vae_score, beta_vae_score, reconstruction]
train: {steps: 3e5, batch_size: 64, lr: 1e-4, schedule: constant, latents: 10, network: conv}
