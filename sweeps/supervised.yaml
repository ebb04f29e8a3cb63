# iVAE and the contrastive method at their defaults, on seeds that had no part in choosing them.
seeds: [50, 51, 52, 53, 54, 55, 56, 57, 58, 59]
datasets: [segments, mixture]
methods:
  ivae: {datasets: segments}
  contrastive: {datasets: mixture}
metrics: [mcc, pearson_mcc, linear_r2]
