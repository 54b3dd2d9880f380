#!/usr/bin/env bash
# Trains on every GPU of the job's nodes. Its arguments go to `tracecap train`:
#
#   sbatch --nodes=2 workflows/train.sbatch --preset loopcag --store stores/ln-coco \
#     --run runs/ln-coco/loopcag-seed0
#
# Two minutes before the time limit, the run saves and stops. Submit it again to resume.
#
# sbatch passes these on from your shell:
#   GLOO_SOCKET_IFNAME  the network interface between the nodes, such as ib0. Without it, each
#                       node listens where its own name leads, which may be to itself alone.
#   NCCL_SOCKET_IFNAME  the same for the GPUs' own traffic, if NCCL chooses badly.
#   HEAD                the first node's address, if the others cannot reach it by its name.
#   PROCESSES           how many to start on each node. The default is one for each GPU.
#SBATCH --job-name=tracecap-train
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=32
#SBATCH --time=04:00:00
#SBATCH --signal=TERM@120
set -euo pipefail

if ((SLURM_JOB_NUM_NODES == 1)); then
  export GLOO_SOCKET_IFNAME="${GLOO_SOCKET_IFNAME:-lo}" HEAD="${HEAD:-127.0.0.1}"
fi
# After the signal, torchrun kills what has not saved in this time. Older releases allow 30 s.
export TORCH_ELASTIC_SHUTDOWN_TIMEOUT=110

# A node that fails ends the job, or the others would wait for it.
# Each $ in an argument is doubled, because torchrun reads arguments as templates.
srun --kill-on-bad-exit --cpus-per-task="$SLURM_CPUS_PER_TASK" \
  bash -c 'exec torchrun --node-rank="$SLURM_NODEID" "$@"' - \
  --nnodes="$SLURM_JOB_NUM_NODES" \
  --nproc-per-node="${PROCESSES:-${SLURM_GPUS_ON_NODE:-gpu}}" \
  --master-addr="${HEAD:-$(hostname)}" \
  --master-port="$((20000 + SLURM_JOB_ID % 10000))" \
  -m -- tracecap.cli train "${@//\$/\$\$}"
