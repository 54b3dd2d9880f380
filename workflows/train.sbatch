#!/usr/bin/env bash
# Trains on every GPU of the job's nodes. Its arguments go to `tracecap train`:
#
#   sbatch --nodes=2 workflows/train.sbatch --preset loopcag --store stores/ln-coco \
#     --run runs/ln-coco/loopcag-seed0
#
# Two minutes before the time limit, the run saves and stops. Submit it again to resume.
#SBATCH --job-name=tracecap-train
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=32
#SBATCH --time=04:00:00
#SBATCH --signal=TERM@120
set -euo pipefail

# Set HEAD if the nodes reach the first one by another name, and PROCESSES to train on CPUs.
# Each $ in an argument is doubled, because torchrun reads arguments as templates.
srun --cpus-per-task="$SLURM_CPUS_PER_TASK" bash -c 'exec torchrun --node-rank="$SLURM_NODEID" "$@"' - \
  --nnodes="$SLURM_JOB_NUM_NODES" \
  --nproc-per-node="${PROCESSES:-gpu}" \
  --master-addr="${HEAD:-$(hostname)}" \
  --master-port="$((20000 + SLURM_JOB_ID % 10000))" \
  -m -- tracecap.cli train "${@//\$/\$\$}"
