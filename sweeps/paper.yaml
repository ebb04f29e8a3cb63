# The claims of Pan, Niu and Zhang 2023 on manifolds. docs/paper.md gives the verdicts.
seeds: [10, 11, 12, 13, 14, 15, 16, 17, 18, 19]   # defaults were tuned on seeds from 100
datasets:
  sector:
  # These meet Proposition 2. All but the scrolls also have the alpha-structure.
  square: {use: box, dim: 2, scale: 0.001}
  cube: {use: box, dim: 3}
  box6_unequal: {use: box, dim: 6, aspect: 4, embed: 100, scale: 1000}
  cylinder: {dim: 2}
  scroll2_unequal: {use: scroll, dim: 2, aspect: 2}
  scroll5: {use: scroll, dim: 5, embed: 20}
  # The alpha-structure alone.
  skew2: {use: skew, dim: 2}
  skew4_unequal: {use: skew, dim: 4, aspect: 3, embed: 20}
  # Neither structure.
  swirl2: {use: swirl, dim: 2}
  swirl4: {use: swirl, dim: 4, embed: 20}
  # Fig. 4: local noise along the diagonal.
  square_noisy: {use: box, dim: 2, local_noise: 0.2}
  # More latents than factors.
  cube_6_latents: {use: box, dim: 3, embed: 10, latents: 6}
methods:
  gdrae:
  alpha:
  beta_vae:
  pca:
  gdrae_flow: {datasets: [sector, cube, scroll2_unequal]}

  # An equal search on the sector: six settings each, all on the reported seeds.
  gdrae_tuned: {use: gdrae, s_norm: [0.003, 0.01, 0.03], ortho: [0.003, 0.03], datasets: sector}
  gdrae_flow_tuned: {use: gdrae_flow, capacity: [3, 10, 30], spectral: [100, 1000], datasets: sector}
  alpha_tuned: {use: alpha, latent_noise: [0.02, 0.05, 0.1], bound: [0.03, 1], datasets: sector}
  beta_vae_tuned: {use: beta_vae, beta: [0.003, 0.01, 0.03, 0.1, 0.3, 1], datasets: sector}
  grae_tuned: {use: grae, beta: [0.003, 0.01, 0.03, 0.1, 0.3, 1], datasets: sector}
  rae_tuned:
    use: rae
    regularizer: [gradient_penalty, weight_decay, spectral_norm]
    beta: [0.001, 0.01]
    datasets: sector

  # GDRAE's ablations.
  no_reconstruction: {use: gdrae, reconstruction_weight: 0, <<: &ablated {datasets: [sector, cube]}}
  no_bound: {use: gdrae, bound: 0, <<: *ablated}
  no_s_norm: {use: gdrae, s_norm: 0, <<: *ablated}
  no_ortho: {use: gdrae, ortho: 0, <<: *ablated}
  no_noise: {use: gdrae, latent_noise: 0, <<: *ablated}
  eq7_bound: {use: gdrae, bound_form: norm, <<: *ablated}
  hinge_bound: {use: gdrae, bound_form: hinge, <<: *ablated}
  as_printed: {use: gdrae, s_norm: 1, ortho: 1, latent_noise: 0, bound_form: norm, <<: *ablated}
metrics:
  - identifiability
  - mcc
  - mig
  - reconstruction
  - active_latents
  - agreement
  - non_orthogonality
  - singular_dependence
  - non_additivity
  - sample_distance
