# Builds a corpus's store on Slurm: `tracecap run slurm --var corpus=ln-coco`, from a login node.
# Then train with train.sbatch.
# The blocks take any argument of dask-jobqueue's SLURMCluster, such as `account` or `interface`.
variables:
  corpus: ln-coco
  gpu_queue: null
  cpu_queue: null
cluster:
  kind: slurm
  queue: ${cpu_queue}
  jobs: 2
  cores: 8
  memory: 8GB
  walltime: "00:30:00"
  log_directory: logs
extract-features:
  cluster:
    kind: slurm
    queue: ${gpu_queue}
    jobs: 8
    cores: 1        # one worker in each job, so that each has a GPU to itself
    job_cpu: 4      # the other cores decode photographs
    memory: 16GB
    walltime: "04:00:00"
    job_extra_directives: ["--gres=gpu:1"]
    log_directory: logs
steps:
  - include: ${corpus}-store
