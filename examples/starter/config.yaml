# config.yaml
seed: 1
levels: [0.9]
run: [steps]
methods:
  ols: {model: OLS}
  neighbours: {model: my_method.NeighbourMedian, grid: {k: [5, 15, 45]}, interval: conformal}
studies:
  steps:
    title: Estimating a step
    aims: Find how many neighbours best estimate a step function and the height of its step.
    generator: my_generator.steps
    factors: {n: [200], jump: [1, 3]}
    metrics: {step_height: my_metrics.estimate_step_height}
    test_points: 200
    replications: 30
    methods: [ols, neighbours]
