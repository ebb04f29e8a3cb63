name: quickstart
seeds: 5
datasets:
  sector:
  box: {dim: 3}
methods:
  gdrae:
  alpha:
  beta_vae: {beta: [0.03, 0.1, 1]}
  grae:
  rae:
  pca:
metrics: [identifiability, mcc, mig, dci]
