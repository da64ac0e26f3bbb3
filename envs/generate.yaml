channels: [conda-forge]
dependencies:
  - python=3.11
  - numpy=2.4.6
  - pydantic=2.14.1
  - scipy=1.17.1
