# The table of Reizinger et al. 2022 on a Moebius mixing. docs/validation.md reads the results.
seeds: 20
datasets:
  moebius: {standardize: centre}
methods:
  ima_vae: {inverse_variance: [1e3, 1e4, 1e5]}
metrics: [pearson_mcc, mcc, ima_contrast]
train: {steps: 70000, batch_size: 64, lr: 0.001, schedule: constant}
