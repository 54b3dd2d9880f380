# environment.yml for NVIDIA GPUs: `make install CUDA=12.9`. To use it with conda itself on a
# machine without a GPU, such as a login node, set CONDA_OVERRIDE_CUDA=12.9.
name: tracecap
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - detectron2=*=cuda*
  - pytorch=*=cuda*
  - torchvision=*=cuda*
  - h5py
  - pyarrow
  # Not `dask`, which brings pandas: every worker would then spend time importing it.
  - dask-core
  - distributed
  - click
  - openjdk=11
  - pip
