# Do scores move under bfloat16? docs/speed.md reads the answer.
seeds: [10, 11, 12, 13, 14, 15, 16, 17]
datasets:
  sprites: {vary: [scale, x, y], steps: 1500}
  sprites_16: {use: sprites, size: 16, vary: [scale, x, y], steps: 800}
methods:
  beta_vae_fp32: {use: beta_vae, precision: fp32, datasets: [sprites]}
  beta_vae_bf16: {use: beta_vae, precision: bf16, datasets: [sprites]}
  gdrae_fp32: &gdrae
    {use: gdrae, s_norm: 0.1, ortho: 0.1, bound: 1, latent_noise: 0.1, precision: fp32, datasets: [sprites]}
  gdrae_bf16: {<<: *gdrae, precision: bf16}
  gdrae_flow_fp32: {use: gdrae_flow, precision: fp32, datasets: [sprites_16]}
  gdrae_flow_bf16: {use: gdrae_flow, precision: bf16, datasets: [sprites_16]}
metrics: [identifiability, mig, mcc, reconstruction]
