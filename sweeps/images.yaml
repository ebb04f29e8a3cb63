# GDRAE against beta-VAE on pictures, each at its best setting in sweeps/images_tuning.yaml.
# It needs dSprites. docs/paper.md gives the verdict.
seeds: [10, 11, 12, 13, 14, 15, 16, 17, 18, 19]
datasets:
  dsprites: {size: 16}
  rooms: {size: 16}
methods:
  beta_vae: {beta: 4}
  gdrae_dsprites: {use: gdrae, s_norm: 0.1, ortho: 0.1, bound: 1, latent_noise: 0.1, datasets: dsprites}
  gdrae_rooms: {use: gdrae, s_norm: 0.1, ortho: 1, bound: 1, latent_noise: 0.1, datasets: rooms}
  pca:
metrics:
  - identifiability
  - mig
  - reconstruction
  - active_latents
  - non_orthogonality
  - singular_dependence
  - sample_distance
train: {steps: 2000}
