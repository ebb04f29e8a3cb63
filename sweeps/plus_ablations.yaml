# gdrae_plus at its defaults and without each of its parts, on seeds that had no part in choosing
# them. Nothing was tuned on `correlated`. It wants a GPU. docs/methods.md reads the results.
seeds: [10, 11, 12, 13, 14]
datasets:
  rooms: {size: 32}
  sprites: {size: 32}
  correlated: {use: rooms, size: 32, correlate: [scale, orientation]}
methods:
  gdrae_plus:
  gdrae: {datasets: [rooms, correlated]}
  beta_tcvae: {datasets: correlated}
  no_angles: {use: gdrae_plus, angles: false, datasets: rooms}
  no_volume: {use: gdrae_plus, volume: 0, datasets: rooms}
  no_ortho: {use: gdrae_plus, ortho: 0, datasets: rooms}
  no_independence: {use: gdrae_plus, independence: 0, datasets: rooms}
  no_bound: {use: gdrae_plus, bound: 0, datasets: rooms}
  no_noise: {use: gdrae_plus, latent_noise: 0, datasets: rooms}
metrics: [identifiability, dci, mig, reconstruction, active_latents, non_orthogonality, singular_dependence]
train: {steps: 10000}
