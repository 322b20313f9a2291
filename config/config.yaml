# The reionisation study of Schmit & Pritchard (2018). README.md in this folder lists every key.
name: reionization
seed: 1

simulator:
  kind: 21cmfast
  seed: 1
  redshifts: [8, 9, 10]
  settings: {BOX_LEN: 250, HII_DIM: 128, DIM: 384,
             OMm: 0.27, OMb: 0.046, hlittle: 0.7, SIGMA_8: 0.82, POWER_INDEX: 0.96}

parameters:
  - {name: zeta, input: HII_EFF_FACTOR, range: [5, 100], label: '\zeta'}
  - {name: R_mfp, input: R_BUBBLE_MAX, range: [2, 20], label: 'R_{\rm mfp}', unit: Mpc}
  - {name: log10_T_vir, input: ION_Tvir_MIN, range: [4, 5.301], label: '\log_{10} T_{\rm vir}'}

designs:
  lhs100: {kind: lhs, size: 100}
  lhs1000: {kind: lhs, size: 1000}
  check: {kind: lhs, size: 50}

emulators:
  ann100: {train: lhs100, validate: check}
  ann1000: {train: lhs1000, validate: check}

observations:
  hera331:
    truth: {zeta: 30, R_mfp: 15, log10_T_vir: 4.477}
    noise: {instrument: HERA331, hours: 1000, fraction: 0.25}
    k_range: [0.15, 1.0]

analyses:
  z8: {emulator: ann1000, observation: hera331, redshifts: [8]}
  z9: {emulator: ann1000, observation: hera331, redshifts: [9]}
  joint: {emulator: ann1000, observation: hera331}
  joint_naive: {emulator: ann1000, observation: hera331, emulator_error: ignore}
  z8_ann100: {emulator: ann100, observation: hera331, redshifts: [8]}
  z9_ann100: {emulator: ann100, observation: hera331, redshifts: [9]}
  joint_ann100: {emulator: ann100, observation: hera331}

figures:
  overlay: [z8, z9, joint, joint_ann100]
  limits: notes   # percentiles throughout, as in the paper's Table 1
