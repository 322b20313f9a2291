# The 100 test runs published with 21cmEMU (Breitman et al., arXiv:2309.05697): 9 parameters, 60 redshifts.
# docs/simulators.md shows how to make 21cmemu_runs.nc. So few runs make a poor emulator; this shows the mechanics.
name: 21cmemu

parameters:
  - {name: log10_f_star, range: [-3, 0], label: '\log_{10} f_{*,10}'}
  - {name: alpha_star, range: [-0.5, 1], label: '\alpha_*'}
  - {name: log10_f_esc, range: [-3, 0], label: '\log_{10} f_{\rm esc,10}'}
  - {name: alpha_esc, range: [-1, 0.5], label: '\alpha_{\rm esc}'}
  - {name: log10_M_turn, range: [8, 10], label: '\log_{10} M_{\rm turn}'}
  - {name: t_star, range: [0.01, 1], label: 't_*'}
  - {name: log10_L_X, range: [38, 42], label: '\log_{10} L_X'}
  - {name: E_0, range: [0.1, 1.5], label: 'E_0', unit: keV}
  - {name: alpha_X, range: [-1, 3], label: '\alpha_X'}

designs:
  sample: {kind: table, file: 21cmemu_runs.nc, log10: [power], k_unit: 1/Mpc, units: {power: mK^2}}

emulators:
  network: {train: sample, validate: 0.2}

observations:
  held: {from_run: {design: sample, row: 0}, noise: {fraction: 0.3}, k_range: [0.2, 0.3]}

analyses:
  two_redshifts: {emulator: network, observation: held, redshifts: [7.93, 10.32]}
