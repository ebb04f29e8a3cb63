# Six settings each for GDRAE and beta-VAE on pictures, on a seed that is not reported.
# sweeps/images.yaml takes the best of each. Put dSprites at the path below.
seeds: [100]
tune: true
datasets:
  dsprites: {path: ../data/dsprites.npz, size: 16}
  rooms: {size: 16}
methods: [gdrae, beta_vae]
metrics: [identifiability, mig, reconstruction, active_latents]
train: {steps: 2000}
