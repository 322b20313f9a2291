# The galaxy model of Park et al. (2019), with spin temperature and recombinations, in a box small enough for a
# laptop: about 20 s a run. For a paper, use a box of 250 Mpc or more, and the template's R_BUBBLE_MAX of 50.
name: park2019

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
  mock: {truth: {log10_L_X: 40.5}, noise: {instrument: HERA331, fraction: 0.2}, k_range: [0.15, 0.3]}

analyses:
  forecast: {emulator: network, observation: mock, redshifts: [10.37]}
