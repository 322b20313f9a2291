# HERA's upper limits (HERA Collaboration 2023) on the model of park2019.yaml, whose runs it shares.
# docs/observations.md says where to get the file in data/.
name: hera-limits

simulator:
  kind: 21cmfast
  template: Park19
  redshifts: [7.93, 10.37]
  settings: {BOX_LEN: 96, HII_DIM: 32, DIM: 96, R_BUBBLE_MAX: 30}
  outputs: [skewness, bispectrum]

parameters:
  - {name: log10_L_X, input: LX_OVER_SFR_ACG, range: [38, 42], label: '\log_{10} L_X/{\rm SFR}'}

designs:
  training: {kind: grid, points_per_axis: 17}
  check: {kind: lhs, size: 8}

emulators:
  network: {train: training, validate: check}

observations:
  hera:
    file: data/hera_h1c_idr3/HERA_H1C_IDR3.npz
    format: 21cmmc_hera
    likelihood: upper_limit
    model_error: 0.2
    k_range: [0.1, 1.0]    # this small box ends at 1.3 /Mpc

analyses:
  limits: {emulator: network, observation: hera}
