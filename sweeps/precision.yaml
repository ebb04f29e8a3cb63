# Do scores move under bfloat16? docs/speed.md reads the answer.
seeds: [10, 11, 12, 13, 14, 15, 16, 17]
datasets:
  sprites: {size: 16, vary: [scale, x, y]}
methods:
  beta_vae_fp32: {use: beta_vae, precision: fp32}
  beta_vae_bf16: {use: beta_vae, precision: bf16}
  gdrae_fp32: {use: gdrae, precision: fp32}
  gdrae_bf16: {use: gdrae, precision: bf16}
metrics: [identifiability, mig, mcc, reconstruction]
train: {steps: 800}
