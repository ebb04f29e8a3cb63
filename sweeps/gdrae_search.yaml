# The search behind gdrae's defaults on pictures, on a seed that is reported nowhere.
# A `bound` of 250 and a `latent_noise` of 0.01 are the authors' released values at this size.
seeds: [100]
datasets: {rooms: {size: 32}}
methods:
  gdrae: {s_norm: [0.01, 1], ortho: [0.4, 25], bound: [4, 250], latent_noise: [0.01, 0.1, 0.3]}
metrics: [identifiability, dci, mig, reconstruction, active_latents]
train: {steps: 10000, precision: bf16}
