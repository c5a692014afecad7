#!/bin/bash
# SLURM: sbatch train.slurm DATA... -o RUN [OPTIONS]
# One process trains on each GPU of the node. The job puts itself back in the queue until the model is written.
#SBATCH --job-name=earbird-train
#SBATCH --nodes=1
#SBATCH --gpus-per-node=2
#SBATCH --cpus-per-task=16
#SBATCH --mem=32G
#SBATCH --time=12:00:00
#SBATCH --signal=B:USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append

torchrun --standalone --nproc-per-node=gpu -m earbird train "$@" &
training=$!
trap 'kill -TERM $training; wait $training; scontrol requeue "$SLURM_JOB_ID"; exit' USR1  # time is nearly up
trap 'kill -TERM $training; wait $training; exit 143' TERM  # cancelled, or preempted
wait $training
