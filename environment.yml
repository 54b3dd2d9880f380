# Compiled packages and Java. `make` then installs tracecap itself, and the rest, with pip.
name: tracecap
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - detectron2
  - pytorch
  - torchvision
  - h5py
  - pyarrow
  # Not `dask`, which brings pandas: every worker would then spend time importing it.
  - dask-core
  - distributed
  - click
  - openjdk=11
  - pip
