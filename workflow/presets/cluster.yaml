# Up to ten times the replications, and up to 3,000 rows of each public table. It overrides config.yaml.
studies:
  heteroscedastic:
    shard_by: [pattern, n]
    replications: 200
    block: 200
    fewer: {replications: 20}
  composite:
    shard_by: [example, errors]
    replications: 1000
    block: 500
    fewer: {replications: 60}
  structured:
    shard_by: [structure, errors]
    replications: 50
    block: 25
  efficiency:
    shard_by: [errors, n]
    replications: 4000
    block: 2000
    fewer: {replications: 1000}
  intervals:
    shard_by: [mean, spread, errors]
    replications: 100
    block: 100
  real:
    max_rows: 3000
    replications: 20
    block: 2
    fewer: null
