# The set-up of Grandon & Sellentin (2022): priors and fiducial values from their Table 1, and a scattered mock.
# The k range and the noise are our choices.
name: matter-power

simulator:
  kind: camb
  redshifts: [0]
  k_unit: h/Mpc
  k: {range: [1e-3, 1], bins: 200}

parameters:
  - {name: Omega_cdm, range: [0.22, 0.4], label: '\Omega_{\rm cdm}'}
  - {name: Omega_b, range: [0.02, 0.06], label: '\Omega_{\rm b}'}
  - {name: H0, range: [58, 82], label: 'H_0', unit: km/s/Mpc}

designs:
  training: {kind: lhs, size: 200}
  check: {kind: random, size: 400}   # two validation runs for each bin

emulators:
  network: {train: training, validate: check}

observations:
  mock:
    truth: {Omega_cdm: 0.269, Omega_b: 0.0494, H0: 66.8}
    noise: {fraction: 0.05}
    scatter: true

analyses:
  propagated: {emulator: network, observation: mock}
  naive: {emulator: network, observation: mock, emulator_error: ignore}
