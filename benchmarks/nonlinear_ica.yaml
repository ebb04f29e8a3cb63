# Any change to the keys above `baselines` needs a new version. docs/benchmarks.md explains.
version: 1
seeds: [30, 31, 32, 33, 34]
search_seeds: 1
most_settings: 3
datasets: [moebius, segments, mixture]
metrics: [mcc, pearson_mcc, linear_r2, ima_contrast]
rank_by: mcc
train: {steps: 6000}
baselines:
  ae: {lr: [0.001, 0.003, 0.01]}
  ae_ica: {weight_decay: [0.01, 0.1, 1]}
  alpha: {latent_noise: [0.02, 0.05, 0.1]}
  annealed_vae: {capacity: [4, 6, 12]}
  beta_tcvae: {beta: [2, 6, 10]}
  beta_vae: {beta: [0.01, 0.03, 0.1]}
  dip_vae: {strength: [1, 5, 20]}
  factor_vae: {gamma: [2, 5, 20]}
  gdrae: {s_norm: [0.003, 0.01, 0.03]}
  gdrae_flow: {capacity: [3, 10, 30]}
  gdrae_plus: {independence: [0.02, 0.06, 0.1]}
  grae: {beta: [0.01, 0.03, 0.1]}
  qlae: {weight_decay: [0.01, 0.1, 1]}
  rae: {strength: [0.0001, 0.001, 0.01]}
  tripod: {hessian: [0.001, 0.01, 0.1]}
  ica:
  pca:
  untrained:
  # The sources of `segments` depend on each other through the segment, so it gives no pairs.
  ada_gvae: {beta: [0.003, 0.01, 0.03], datasets: &paired [moebius, mixture]}
  ada_mlvae: {beta: [0.003, 0.01, 0.03], datasets: *paired}
  contrastive: {temperature: [0.1, 1, 10], datasets: *paired}
  slow_vae: {gamma: [0.01, 0.03, 0.1], datasets: *paired}
  ivae: {reconstruction_weight: [15, 50, 150], datasets: [segments]}
