# hetreg's envs/fit.yaml, and R.
channels: [conda-forge]
dependencies:
  - python=3.11
  - joblib=1.6.0
  - narwhals=2.27.1
  - numba=0.68.0
  - numpy=2.4.6
  - pandas=3.0.6
  - pyarrow=25.0.0
  - pydantic=2.14.1
  - scikit-learn=1.9.1
  - scipy=1.17.1
  - r-base=4.5.3
  - r-mass=7.3_66
  - r-quantreg=6.1
