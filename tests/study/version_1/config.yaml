seed: 1
levels: [0.9]
run: [simulated, table]
datasets:
  houses: {path: houses.csv, target: price}
methods:
  ols: {model: OLS}
  ridge: {model: sklearn.linear_model.Ridge, interval: conformal, calibration: {n_folds: 2}}
studies:
  simulated:
    generator: linear
    factors: {n: [30]}
    test_points: 20
    replications: 3
    fewer: {replications: 2, methods: [ridge]}
    methods: [ols, ridge]
  table:
    replications: 2
    test_share: 0.3
    methods: [ols]
