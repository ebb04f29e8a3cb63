# Six settings each for GDRAE and beta-VAE on pictures, on a seed that is not reported.
# sweeps/images.yaml takes the best of each. It needs dSprites.
seeds: [100]
datasets:
  dsprites: {size: 16}
  rooms: {size: 16}
methods:
  gdrae: {s_norm: [0.01, 0.1, 1], ortho: [0.1, 1], bound: 1, latent_noise: 0.1}
  beta_vae: {beta: [1, 2, 4, 6, 8, 16]}
metrics: [identifiability, mig, reconstruction, active_latents]
train: {steps: 2000}
