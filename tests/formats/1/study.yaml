name: stored
simulator: {kind: python, function: "model.py:power", redshifts: [8], k: [0.1, 0.2, 0.4, 0.8]}
parameters: [{name: a, range: [0, 4]}, {name: b, range: [-2, 2]}]
designs: {train: {kind: lhs, size: 16}}
emulators:
  mlp: {train: train, validate: 0.25, layers: [3], k_segments: [0.3]}
  gp: {train: train, validate: 0.25, model: gp}
  interpolation: {train: train, validate: 0.25, model: interpolation}
observations: {mock: {truth: {a: 2, b: 0.5}, noise: {fraction: 0.01}}}
analyses: {fit: {emulator: mlp, observation: mock, verify: 0}}
