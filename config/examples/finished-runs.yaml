# Runs that were made elsewhere, here as a wide table. No simulator is needed.
name: finished-runs

parameters:
  - {name: amplitude, range: [10, 1e3], scale: log, label: 'A'}
  - {name: slope, range: [-1, 1], label: 'n'}

designs:
  mine:
    kind: table
    file: finished_runs.csv
    columns: {amplitude: A, power: "logP_z{z}_k{k}"}
    log10: [power]
    k_unit: 1/Mpc

emulators:
  network: {train: mine, validate: 0.25}

observations:
  held: {from_run: {design: mine, row: 7}, noise: {fraction: 0.1}}

analyses:
  both: {emulator: network, observation: held}
