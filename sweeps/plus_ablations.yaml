# gdrae_plus without each of its parts, on seeds that had no part in choosing its defaults. The
# variants start from kernels of a constant width. Nothing was tuned on `correlated`.
# It wants a GPU. docs/methods.md reads the results.
seeds: [10, 11, 12, 13, 14]
datasets:
  rooms: {size: 32}
  sprites: {size: 32}
  correlated: {use: rooms, size: 32, correlate: [scale, orientation]}
methods:
  gdrae_plus: &constant {use: gdrae_plus, kernel_width: 0.8, kernel_start: 1}
  gdrae: {datasets: [rooms, correlated]}
  beta_tcvae: {datasets: correlated}
  no_angles: {<<: *constant, angles: false, datasets: rooms}
  no_volume: {<<: *constant, volume: 0, datasets: rooms}
  no_ortho: {<<: *constant, ortho: 0, datasets: rooms}
  no_independence: {<<: *constant, independence: 0, datasets: rooms}
  no_bound: {<<: *constant, bound: 0, datasets: rooms}
  no_noise: {<<: *constant, latent_noise: 0, datasets: rooms}
  defaults: {use: gdrae_plus, datasets: correlated}
metrics: [identifiability, dci, mig, reconstruction, active_latents, non_orthogonality, singular_dependence]
train: {steps: 10000}
