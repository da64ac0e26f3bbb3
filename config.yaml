# The studies that `make run` and `hetreg run` carry out. Edit this file and run again: only what
# the edit touches is recomputed. docs/config.md describes every key.

seed: 2011
levels: [0.9, 0.95]
run: [heteroscedastic, composite, structured, efficiency, intervals, real]

# `model` is a built-in estimator or any regressor's import path; other keys are its arguments.
methods:
  ols: {model: OLS, label: OLS}
  wls: {model: WLS, label: WLS}  # estimates the noise scale h
  wls_known: {model: WLS, known_noise: true, label: "WLS, known scale"}
  qr: {model: QR, label: QR}
  cqr: {model: CQR, label: CQR}
  cqr_weighted: {model: CQR, weighted: true, label: Weighted CQR}
  qr_averaged: {model: AveragedQR, label: Averaged QR}

  # The papers' networks, whose size and penalty a study fixes under `networks`
  nn: {model: NN, label: Fixed NN}
  nn_penalized: {model: NN, penalty: 0.001, label: "Fixed NN, penalty 0.001"}
  nn_weighted: {model: NN, known_noise: true, label: "Fixed NN, known scale"}
  qrnn: {model: QRNN, label: Fixed QRNN}
  cqrnn: {model: CQRNN, label: Fixed CQRNN}
  mcqrnn: {model: MCQRNN, label: Fixed MCQRNN}

  # Every method with `tune` gets the same cross-validated search (docs/studies.md).
  nn_tuned:
    model: NN
    label: Tuned NN
    tune: &networks {hidden: [3, 7], penalty: [0.00003, 0.0002, 0.001, 0.004, 0.015, 0.05]}
  nn_small_tuned:  # a linear mean needs fewer units and more penalty
    model: NN
    label: Tuned small NN
    tune: {hidden: [1, 3], penalty: [0.0003, 0.001, 0.003, 0.01, 0.03, 0.1]}
  qrnn_tuned: {model: QRNN, label: Tuned QRNN, tune: *networks}
  cqrnn_tuned: {model: CQRNN, label: Tuned CQRNN, tune: *networks}
  cqrnn_ebic:
    {model: CQRNN, label: CQRNN by extended BIC, selection: ebic, arguments: *networks}
  pca_cqrnn:
    model: CQRNN
    label: PCA + CQRNN
    steps:
      - {model: sklearn.preprocessing.StandardScaler}
      - {model: sklearn.decomposition.PCA, n_components: 0.95}
    interval: none
    tune: *networks

  # The rivals that the papers name. They are compared on point predictions, so `residuals:
  # training` spares the cross-validation that only an interval needs.
  spline_qr:
    model: AdditiveQR
    label: B-spline QR
    tune: &splines {n_knots: [5, 10, 20], penalty: [0.00001, 0.0001, 0.001, 0.01]}
  partial_qr: {model: AdditiveQR, label: Partially linear QR, linear: [2, 3], tune: *splines}
  spline_cqr: &spline_cqr
    {model: AdditiveCQR, label: Additive CQR, interval: none, residuals: training, tune: *splines}
  partial_cqr: {<<: *spline_cqr, label: Partially linear CQR, linear: [2, 3]}
  varying_cqr: {<<: *spline_cqr, model: VaryingCoefficientCQR, label: Varying-coefficient CQR}
  single_index_cqr: {<<: *spline_cqr, model: SingleIndexCQR, label: Single-index CQR}
  kernel_qr:
    model: SVQR
    label: SVQR
    tune: &kernels {bandwidth: [0.25, 0.5, 1, 2.5], penalty: [0.00001, 0.0001, 0.001]}
  kernel_cqr: {model: CSVQR, label: CSVQR, interval: none, residuals: training, tune: *kernels}
  local_qr:
    model: LocalQR
    label: Local QR
    tune: &local {degree: [1, 2], span: [0.06, 0.1, 0.18, 0.3, 0.55, 1]}
  local_cqr: {model: LocalCQR, label: Local CQR, n_quantiles: 5, interval: none, tune: *local}
  # The real tables have too many columns for a local quadratic.
  local_linear_qr:
    {model: LocalQR, label: Local-linear QR, tune: &spans {span: [0.06, 0.1, 0.18, 0.3, 0.55, 1]}}
  local_linear_cqr:
    {model: LocalCQR, label: Local-linear CQR, n_quantiles: 5, interval: none, tune: *spans}
  svr:
    model: sklearn.svm.SVR
    label: SVR
    steps: [{model: sklearn.preprocessing.StandardScaler}]
    tune: {gamma: [0.2, 0.6, 2, 6], C: [1, 5, 25]}
  tree:
    model: sklearn.tree.DecisionTreeRegressor
    label: Regression tree
    interval: conformal
    calibration: {n_folds: 5}
    tune: {min_samples_leaf: [2, 4, 9, 20, 40, 80]}

  # Other ways to an interval
  nn_bootstrap: {model: NN, label: NN bootstrap, interval: bootstrap, calibration: {n_members: 20}}
  nn_conformal: {model: NN, label: NN CV+, interval: conformal, calibration: {n_folds: 5}}
  nn_split: {model: NN, label: NN split conformal, interval: conformal, calibration: {method: split}}
  nn_scaled:
    model: NN
    label: NN scaled CV+
    interval: conformal
    calibration: {n_folds: 5, conformity: scaled}
  mcqrnn_conformal:
    model: MCQRNN
    label: MCQRNN CV+
    interval: conformal
    calibration: {n_folds: 5, conformity: quantile}

  # Our extension, a stacked ensemble that tunes itself, and an ensemble of trees as its rival
  hetcqrnn: {model: HetCQRNN, label: HetCQRNN ensemble}
  boosting:
    model: sklearn.ensemble.HistGradientBoostingRegressor
    label: Gradient boosting
    max_iter: 400
    max_features: 0.6
    l2_regularization: 1.0
    early_stopping: true
    validation_fraction: 0.15
    n_iter_no_change: 15
    interval: conformal
    calibration: {n_folds: 5, conformity: scaled}
    tune: {max_leaf_nodes: [3, 6, 12, 24], min_samples_leaf: [3, 8, 20]}

# The methods follow the papers; the designs are reconstructions (docs/studies.md).
studies:
  # Paliwal and Kumar (2011)
  heteroscedastic:
    title: Networks and regression under heteroscedastic noise
    generator: linear
    factors:
      pattern: [constant, sqrt, linear, inverse, bowtie, mean]
      n: [50, 200, 800]
      r2: [0.9, 0.6, 0.3]
      p: [2, 4, 8]
    shard_by: [pattern]  # a job is one method, one level of these, and one block of replications
    replications: 20
    block: 100
    methods: [ols, wls_known, wls, nn, nn_weighted, cqrnn, nn_small_tuned]
    # The delta interval, and the penalty that won workflow/presets/pilot.yaml
    networks: {hidden: 3, penalty: 0.01, residuals: training}
    fewer: {replications: 2, methods: [nn_small_tuned]}

  # Xu, Deng, Jiang, Sun and Huang (2017)
  composite:
    title: Composite quantile networks under heavy tails
    generator: examples
    factors:
      example: [1, 2, 3]
      errors: [normal, t3, chi2, cauchy]
      n: [200]
    shard_by: [example]
    replications: 100
    block: 100
    methods: [
      nn, nn_penalized, qrnn, cqrnn, mcqrnn, cqrnn_ebic, nn_tuned, qrnn_tuned, cqrnn_tuned, ols, qr,
      cqr, local_qr, local_cqr, spline_qr, spline_cqr, varying_cqr, single_index_cqr, kernel_qr,
      kernel_cqr, svr, tree]
    metrics: &training_fit {train: hetreg.study.training_metrics.compute_training_scores}
    networks:
      hidden: {example: {1: 4, 2: 5, 3: 5}}
      penalty: 0
      residuals: training
    fewer:
      replications: 6
      methods: [
        cqrnn_ebic, nn_tuned, qrnn_tuned, cqrnn_tuned, ols, qr, cqr, local_qr, local_cqr, spline_qr,
        spline_cqr, varying_cqr, single_index_cqr, kernel_qr, kernel_cqr, svr, tree]

  structured:
    title: CQRNN and the semiparametric models, on their own structures
    generator: structures
    factors:
      structure: [single_index, additive, varying_coefficient, correlated]
      errors: [normal, t3]
      n: [200]
    shard_by: [errors]
    replications: 8
    block: 100
    methods: [
      cqr, cqrnn_tuned, pca_cqrnn, partial_qr, partial_cqr, varying_cqr, single_index_cqr,
      kernel_cqr]
    metrics: *training_fit
    networks: {residuals: training}

  efficiency:
    title: The efficiency of linear CQR
    generator: slopes
    factors:
      errors: [normal, laplace, logistic, t3, chi2, contaminated]
      n: [100, 1000]
    shard_by: [n]
    replications: 400
    block: 1000
    methods: [ols, cqr, cqr_weighted, qr_averaged]
    fewer: {replications: 100, methods: [cqr_weighted, qr_averaged]}

  intervals:
    title: Prediction interval methods
    generator: bands
    factors:
      mean: [linear, nonlinear]
      spread: [constant, uneven]
      errors: [normal, t3, chi2]
      n: [300]
    shard_by: [mean]
    replications: 10
    block: 50
    methods: [
      ols, wls, cqr, nn, nn_bootstrap, nn_conformal, nn_split, nn_scaled, cqrnn, mcqrnn,
      mcqrnn_conformal, tree, hetcqrnn]
    networks: {hidden: 5, penalty: 0.001}

  # Repeated splits of public tables, and of every table under `datasets`.
  real:
    title: Real data
    public: [boston, concrete, mcycle, auto, gagurine, cpus, wage, k401k, diamonds]
    max_rows: 600
    replications: 5
    block: 10
    methods: [
      ols, wls, qr, cqr, nn_tuned, cqrnn_tuned, local_linear_qr, local_linear_cqr, spline_qr,
      spline_cqr, varying_cqr, single_index_cqr, kernel_qr, kernel_cqr, tree, boosting, hetcqrnn]
    metrics: *training_fit
    fewer:
      replications: 3
      methods: [
        nn_tuned, cqrnn_tuned, local_linear_qr, local_linear_cqr, spline_qr, spline_cqr, varying_cqr,
        single_index_cqr, kernel_qr, kernel_cqr, boosting]

# Tables of your own:
# datasets:
#   mine: {path: data/mine.csv, target: price, drop: [id]}
