#!/bin/sh
# Figure 4 on three nodes, the first of which runs the server. Submit it from a folder that holds slurm.toml:
#
#     PEERBENCH=/path/to/peerbench sbatch fig4.sbatch [more options of peerbench run]
#
#SBATCH --job-name=fig4
#SBATCH --nodes=3
#SBATCH --exclusive
#SBATCH --time=30

exec "${PEERBENCH:-peerbench}" run fig4 --cluster slurm.toml --out "results/fig4-$SLURM_JOB_ID" "$@"
