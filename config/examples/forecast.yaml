# Survey designs compared on one emulator (Schmit & Pritchard 2018, section 6.3 i). It shares the default study's runs.
name: forecast

simulator:
  kind: 21cmfast
  redshifts: [8, 9, 10]
  settings: {BOX_LEN: 250, HII_DIM: 128, DIM: 384,
             OMm: 0.27, OMb: 0.046, hlittle: 0.7, SIGMA_8: 0.82, POWER_INDEX: 0.96}

parameters:
  - {name: zeta, input: HII_EFF_FACTOR, range: [5, 100], label: '\zeta'}
  - {name: R_mfp, input: R_BUBBLE_MAX, range: [2, 20], label: 'R_{\rm mfp}', unit: Mpc}
  - {name: log10_T_vir, input: ION_Tvir_MIN, range: [4, 5.301], label: '\log_{10} T_{\rm vir}'}

designs:
  lhs1000: {kind: lhs, size: 1000}
  check: {kind: lhs, size: 50}

emulators:
  ann1000: {train: lhs1000, validate: check}

observations:
  long: &mock
    truth: {zeta: 30, R_mfp: 15, log10_T_vir: 4.477}
    k_range: [0.15, 1.0]
    noise: {instrument: HERA331, hours: 1000, fraction: 0.1}
  short: {<<: *mock, noise: {instrument: HERA331, hours: 100, fraction: 0.1}}
  phase_one: {<<: *mock, noise: {instrument: HERA-H1C-IDR3, hours: 1000, foregrounds: optimistic, fraction: 0.1}}

analyses:
  hera331_1000h: {emulator: ann1000, observation: long}
  hera331_100h: {emulator: ann1000, observation: short}
  phase_one_1000h: {emulator: ann1000, observation: phase_one}
