# The alpha-model on hues, on seeds that had no part in choosing any default.
# docs/paper.md reads the results.
seeds: [40, 41, 42, 43, 44, 45, 46, 47, 48, 49]
datasets:
  hues_55: {use: hues, span: 0.55}
  hues_full: {use: hues, span: 1}
methods:
  gdrae:
  alpha:
  beta_vae:
  beta_vae_4: {use: beta_vae, beta: 4}  # the usual weight, which the default scales down
  pca:
  # Eq. 4 with no aids, and a decoder of the same size that is not additive.
  alpha_plain: {use: alpha, overlap: 0, start_noise: 0, restarts: 1}
  alpha_dense: {use: alpha, additive: false, restarts: 2}
metrics: [mig, identifiability, reconstruction]
