# Any change to the keys above `baselines` needs a new version. docs/benchmarks.md explains.
version: 1
seeds: [30, 31, 32, 33, 34]
search_seeds: 1
most_settings: 3
datasets:
  rooms: {size: 32}
  sprites: {size: 32}
metrics: [identifiability, dci, mig, reconstruction, active_latents]
rank_by: identifiability
train: {steps: 10000}
baselines:
  ae: {lr: [0.0005, 0.001, 0.002]}
  ae_ica: {weight_decay: [0.01, 0.1, 1]}
  alpha: {latent_noise: [0.02, 0.05, 0.1], restarts: 1}
  annealed_vae: {capacity: [5, 10, 25]}
  beta_tcvae: {beta: [4, 6, 10], reconstruction_weight: 4}
  beta_vae: {beta: [0.5, 1, 2]}
  dip_vae: {strength: [1, 5, 20], reconstruction_weight: 4}
  factor_vae: {gamma: [10, 20, 40], reconstruction_weight: 4}
  gdrae: {ortho: [6.25, 25, 100]}
  gdrae_flow: {capacity: [0.75, 2.5, 7.5]}
  gdrae_plus: {independence: [1.5, 3, 6], kernel_width: 0.8, kernel_start: 0.45, widening: 0.2}
  grae: {beta: [0.5, 1, 2]}
  qlae: {weight_decay: [0.01, 0.1, 1]}
  rae: {regularizer: [gradient_penalty, weight_decay, spectral_norm]}
  tripod: {hessian: [0.00001, 0.0001, 0.001]}
  ica:
  pca:
  untrained:
  ada_gvae: {beta: [0.125, 0.25, 0.5]}
  ada_mlvae: {beta: [0.125, 0.25, 0.5]}
  contrastive: {temperature: [0.1, 1, 10]}
  slow_vae: {gamma: [0.75, 2.5, 7.5]}
