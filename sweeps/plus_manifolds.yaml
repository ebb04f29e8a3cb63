# gdrae_plus at its defaults, on seeds that had no part in choosing them.
# docs/methods.md reads the results.
seeds: [20, 21, 22, 23, 24, 25, 26, 27, 28, 29]
datasets:
  sector:
  # The manifolds of sweeps/paper.yaml that meet Proposition 2.
  square: {use: box, dim: 2, scale: 0.001}
  cube: {use: box, dim: 3}
  box6_unequal: {use: box, dim: 6, aspect: 4, embed: 100, scale: 1000}
  cylinder: {dim: 2}
  scroll2_unequal: {use: scroll, dim: 2, aspect: 2}
  scroll5: {use: scroll, dim: 5, embed: 20}
  # With three and five spare latents.
  cube_6_latents: {use: box, dim: 3, embed: 10, latents: 6}
  scroll3_8_latents: {use: scroll, dim: 3, embed: 10, latents: 8}
methods: [gdrae_plus]
metrics: [mcc, identifiability, mig, active_latents]
