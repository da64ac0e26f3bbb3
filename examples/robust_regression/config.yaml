# Run with `hetreg run --sdm conda`, or with `hetreg run` if Rscript has quantreg and MASS.
seed: 1
levels: [0.9]
run: [robust]
methods:
  ols: {model: OLS, interval: none}
  huber: {model: huber.HuberRegression, label: Huber, grid: {threshold: [0.5, 1.345, 3]}}
  rq: {model: rq.R, label: "quantreg::rq", env: env.yaml}
  rlm: {model: rlm.R, label: "MASS::rlm (bisquare)", env: env.yaml}
studies:
  robust:
    title: Robust estimators of a regression slope
    aims: >
      Compare the bias and the confidence-interval coverage of Huber's M-estimator at three
      thresholds with those of least squares, median regression and the bisquare M-estimator,
      under heavy-tailed errors and under one-sided outliers. The truth is the line without
      outliers.
    generator: generator.draw_linear_sample
    factors: {n: [50, 200]}
    scenarios:
      - {errors: normal, outlier_rate: 0}
      - {errors: t(3), outlier_rate: 0}
      - {errors: normal, outlier_rate: 0.1}
    test_points: 100
    replications: 1000
    methods: [ols, huber, rq, rlm]
