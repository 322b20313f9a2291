# Figures 1 to 9 of Grandon & Sellentin (2022). docs/grandon-sellentin-2022.md has the results.
# The priors and the truth are from their Table 1. The k range, its segments and the noise are our choices.
name: grandon-sellentin-2022

simulator:
  kind: camb
  redshifts: [0]
  k_unit: h/Mpc
  k: {range: [1e-3, 1], bins: 200}

parameters:
  - {name: Omega_cdm, range: [0.22, 0.4], label: '\Omega_{\rm cdm}'}
  - {name: Omega_b, range: [0.02, 0.06], label: '\Omega_{\rm b}'}
  - {name: H0, range: [58, 82], label: 'H_0', unit: km/s/Mpc}

designs:   # 10,000 draws split 70/20/10, and a fourth set that measures the bias and covariance
  training: {kind: random, size: 7000}
  validation: {kind: random, size: 2000}
  test: {kind: random, size: 1000}
  fourth: {kind: random, size: 10000}
