# The pilot that chose the one penalty of the heteroscedastic study, on seeds of its own.
# Ask for results/summary.csv, and compare rmse_true (docs/studies.md).
seed: 1
run: [heteroscedastic]
methods:
  nn_0: {model: NN, penalty: 0}
  nn_0_0001: {model: NN, penalty: 0.0001}
  nn_0_001: {model: NN, penalty: 0.001}
  nn_0_01: {model: NN, penalty: 0.01}
  nn_0_1: {model: NN, penalty: 0.1}
  cqrnn_0: {model: CQRNN, penalty: 0}
  cqrnn_0_0001: {model: CQRNN, penalty: 0.0001}
  cqrnn_0_001: {model: CQRNN, penalty: 0.001}
  cqrnn_0_01: {model: CQRNN, penalty: 0.01}
  cqrnn_0_1: {model: CQRNN, penalty: 0.1}
studies:
  heteroscedastic:
    shard_by: []
    replications: 3
    methods: [nn_0, nn_0_0001, nn_0_001, nn_0_01, nn_0_1, cqrnn_0, cqrnn_0_0001, cqrnn_0_001, cqrnn_0_01, cqrnn_0_1]
