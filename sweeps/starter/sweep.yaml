# disbench run sweep.yaml                                    trains, scores and ranks everything
# disbench run sweep.yaml --seeds 1 --set train.steps=100    is a quick trial
# disbench run sweep.yaml --debug                            stops at breakpoint() in your method
seeds: 3
datasets: [sector]
methods:
  my_method: {noise: [0.03, 0.1]}   # a list tries each value
  beta_vae:
  pca:
metrics: [identifiability, mcc, mig, reconstruction]
train: {steps: 2000, score_every: 500}
