# Every study and every method at a small size: `make quick`. It overrides config.yaml.
methods:  # with one or two candidates each, so these results are no fair comparison
  nn_tuned: {tune: &networks {hidden: [5], penalty: [0.001]}}
  nn_small_tuned: {tune: {hidden: [1], penalty: [0.01]}}
  qrnn_tuned: {tune: *networks}
  pca_cqrnn: {tune: *networks}
  cqrnn_tuned: {tune: {hidden: [5], penalty: [0.0002, 0.004]}}
  cqrnn_ebic: {arguments: {hidden: [3, 5], penalty: [0.001]}}
  spline_qr: {tune: &splines {n_knots: [8], penalty: [0.001]}}
  spline_cqr: {tune: *splines}
  partial_qr: {tune: *splines}
  partial_cqr: {tune: *splines}
  varying_cqr: {tune: *splines}
  single_index_cqr: {tune: *splines}
  kernel_qr: {tune: &kernels {bandwidth: [0.5], penalty: [0.0001]}}
  kernel_cqr: {tune: *kernels}
  local_qr: {tune: &local {degree: [1], span: [0.2]}}
  local_cqr: {tune: *local}
  local_linear_qr: {tune: &spans {span: [0.2]}}
  local_linear_cqr: {tune: *spans}
  svr: {tune: {gamma: [2], C: [5]}}
  tree: {tune: {min_samples_leaf: [5]}}
  boosting: {tune: {max_leaf_nodes: [6], min_samples_leaf: [10]}}
studies:
  heteroscedastic:
    factors: {pattern: [constant, linear], n: [50, 200], r2: [0.9, 0.6], p: [2]}
    shard_by: []
    replications: 20
    block: 20
  composite:
    factors: {example: [1], errors: [normal, t3, cauchy]}
    shard_by: []
    replications: 10
    block: 10
    fewer: {replications: 2}
  structured:
    factors: {structure: [single_index, correlated], errors: [normal]}
    replications: 2
    methods: [cqrnn_tuned, pca_cqrnn, partial_qr, partial_cqr, single_index_cqr]
  efficiency:
    factors: {errors: [normal, t3, contaminated], n: [100]}
    shard_by: []
    replications: 100
    block: 100
    fewer: {replications: 20}
  intervals:
    factors: {mean: [nonlinear], errors: [t3]}
    shard_by: []
    replications: 3
    block: 3
    methods: [ols, nn_bootstrap, nn_conformal, nn_split, nn_scaled, mcqrnn_conformal, tree, hetcqrnn]
  real:
    public: [mcycle]
    replications: 3
    block: 3
    methods: [ols, wls, cqrnn_tuned, local_linear_qr, local_linear_cqr, boosting, hetcqrnn]
