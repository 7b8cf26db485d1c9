#!/usr/bin/env bash
# Runs one fit on several hosts. Each needs the same files; process 0 writes the model.
#
# Under Slurm, with one task for each GPU, or one for each node:
#   sbatch --nodes=2 --ntasks-per-node=4 --gpus-per-node=4 \
#     launch/multi_host.sh MODEL FILE... --out=MODEL_FILE
# On a Cloud TPU slice:
#   gcloud compute tpus tpu-vm ssh NAME --worker=all \
#     --command='launch/multi_host.sh MODEL FILE... --out=MODEL_FILE'
# Anywhere else, once on each host, where it uses all of that host's devices:
#   COORDINATOR=first-host:8476 PROCESS=0/2 launch/multi_host.sh MODEL FILE... --out=...
#SBATCH --job-name=spectral-jax-fit
#SBATCH --output=fit-%j.log
set -eu

if [[ -n ${COORDINATOR:-} ]]; then
  exec spectral-jax fit "$@" --coordinator="$COORDINATOR" \
    --process="${PROCESS:?set PROCESS=i/n, with i counted from 0}"
elif [[ -n ${SLURM_JOB_ID:-} ]]; then
  nodes=${SLURM_JOB_NUM_NODES:-1}
  tasks=${SLURM_NTASKS:-$nodes}
  if ((tasks == 1)); then
    exec spectral-jax fit "$@"
  elif ((tasks == nodes && ${SLURM_GPUS_ON_NODE:-0} > 1)); then
    # JAX would give each task one GPU.
    JAX_LOCAL_DEVICE_IDS=$(seq -s, 0 $((SLURM_GPUS_ON_NODE - 1)))
    export JAX_LOCAL_DEVICE_IDS
  fi
  exec srun --kill-on-bad-exit spectral-jax fit "$@" --coordinator=auto
else
  exec spectral-jax fit "$@" --coordinator=auto
fi
