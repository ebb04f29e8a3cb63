# `disbench gpu` trains this on the CPU and on the GPU, and compares the losses at every step.
seeds: 2
datasets:
  vectors: {use: mixture}
  labelled: {use: segments}
  pictures: {use: sprites, size: 16, vary: [scale, x, y], fix: {shape: 2}}
  colours: {use: rooms, size: 16, vary: [floor_hue, wall_hue, object_hue]}
methods:
  beta_vae: {datasets: [vectors, pictures, colours]}
  ivae: {datasets: labelled}
  ada_gvae: &both {datasets: [vectors, colours]}
  ada_mlvae: *both
  ae: *both
  ae_ica: *both
  alpha: *both
  annealed_vae: *both
  beta_tcvae: *both
  contrastive: *both
  dip_vae: *both
  factor_vae: *both
  gdrae: *both
  gdrae_flow: *both
  gdrae_plus: *both
  grae: *both
  qlae: *both
  rae: *both
  slow_vae: *both
  tripod: *both
metrics: active_latents
train: {steps: 4, batch_size: 16, lr: 0.0001, schedule: constant, precision: fp32}
