# Two methods at their defaults, which no run on these seeds helped to choose.
seeds: [30, 31, 32]
datasets: {rooms: {size: 32}}
methods: [ada_gvae, beta_tcvae]
metrics: [identifiability, dci, mig, reconstruction, active_latents]
train: {steps: 10000}
