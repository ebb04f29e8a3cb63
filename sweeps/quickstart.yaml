# Six methods on two manifolds, in a few minutes.
name: quickstart
seeds: [40, 41, 42, 43, 44]   # none of which had a part in choosing a default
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
