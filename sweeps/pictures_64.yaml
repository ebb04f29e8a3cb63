# The length and size of picture that GDRAE's authors use, with each method at its defaults.
# It wants a GPU, and has not been run.
seeds: [10]
datasets: {rooms: }
methods: [gdrae, gdrae_plus, alpha: {restarts: 1}, beta_vae, grae, rae]
metrics: [identifiability, dci, mig, reconstruction, active_latents]
train: {steps: 100000, score_every: 25000}
