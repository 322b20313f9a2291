# The mock and errors behind Table 1 of Schmit & Pritchard (2018), from 21CMMC's 2015 release.
# docs/observations.md says where to get the files in data/.
name: table1-files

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
  hera331:                 # these errors already hold a 25% modelling error
    k_unit: 1/Mpc
    quantity: Delta2
    k_range: [0.15, 1.0]
    files:
      8:
        power: data/21cmmc_2015/MockObs_HERA331_PS_250Mpc_z8.0_30.0_15.0_30000.0.txt
        sigma: data/21cmmc_2015/TotalError_HERA331_PS_250Mpc_z8.0_30.0_15.0_30000.0.txt
      9:
        power: data/21cmmc_2015/MockObs_HERA331_PS_250Mpc_z9.0_30.0_15.0_30000.0.txt
        sigma: data/21cmmc_2015/TotalError_HERA331_PS_250Mpc_z9.0_30.0_15.0_30000.0.txt
      10:
        power: data/21cmmc_2015/MockObs_HERA331_PS_250Mpc_z10.0_30.0_15.0_30000.0.txt
        sigma: data/21cmmc_2015/TotalError_HERA331_PS_250Mpc_z10.0_30.0_15.0_30000.0.txt

analyses:
  joint: {emulator: ann1000, observation: hera331, derived: [neutral_fraction]}

figures: {limits: notes}
