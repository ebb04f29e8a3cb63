# `disbench gpu` times each of these methods on one core and on the GPU, for a few seconds a run.
seeds: 10
datasets:
  small_mlp: {use: sector}
  pictures_64: {use: rooms, vary: [floor_hue, wall_hue, object_hue]}
methods:
  recorded: {use: beta_vae}
  plain: {use: beta_vae, train: {engine: plain}}
metrics: active_latents
train: {steps: 1000000, precision: fp32}
time_limit: 5
