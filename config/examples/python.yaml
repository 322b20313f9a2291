# Your own Python function as the simulator: ./run --configfile config/examples/python.yaml
name: power-law

simulator:
  kind: python
  function: "power_law.py:power"
  redshifts: [8, 9]
  k: {range: [0.1, 1], bins: 6}

parameters:
  - {name: amplitude, range: [10, 1e3], scale: log, label: 'A'}
  - {name: slope, range: [-1, 1], label: 'n'}

designs:
  training: {kind: lhs, size: 60}
  check: {kind: lhs, size: 30}

emulators:
  network: {train: training, validate: check}

observations:
  mock: {truth: {amplitude: 200, slope: 0.3}, noise: {fraction: 0.1}}

analyses:
  both: {emulator: network, observation: mock}
