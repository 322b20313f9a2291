# Any executable as the simulator. Replace the command with your own, such as [srun, ./rt, "{parameters}", "{output}"].
name: command

simulator:
  kind: command
  command: [python, power_law_program.py, "{parameters}", "{output}"]
  redshifts: [8, 9]
  k: [0.1, 0.2, 0.4, 0.8]
  scalars: [variance]
  batch_size: 10           # the default, one job per point, suits slow codes
  time_limit: 1m

parameters:
  - {name: amplitude, range: [10, 1e3], scale: log, label: 'A'}
  - {name: slope, range: [-1, 1], label: 'n'}

designs:
  training: {kind: lhs, size: 40}
  check: {kind: lhs, size: 16}

emulators:
  network: {train: training, validate: check}

observations:
  mock: {truth: {amplitude: 200, slope: 0.3}, noise: {fraction: 0.1}}

analyses:
  both: {emulator: network, observation: mock}
