# 21cmFAST with mass-dependent sources and a free sigma_8, so that every point needs its own initial conditions.
name: free-cosmology

simulator:
  kind: 21cmfast
  template: simple
  redshifts: [8, 9]
  settings: {BOX_LEN: 48, HII_DIM: 24, DIM: 48}

parameters:
  - {name: sigma_8, input: SIGMA_8, range: [0.7, 0.9], label: '\sigma_8'}

designs:
  training: {kind: lhs, size: 12}

emulators:
  network: {train: training, validate: 0.25}
