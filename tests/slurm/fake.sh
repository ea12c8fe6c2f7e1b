#!/usr/bin/env bash
# Stands in for the command whose name it is linked to: a cluster without accounting that runs one job, number 7.
# Its state is kept in files beside the link.
here=$(dirname "$0")
name=$(basename "$0")
echo "$name $*" >>"$here/calls"

start() {
  echo RUNNING >"$here/state"
  (
    SLURM_JOB_ID=7 bash "$here/script" && state=COMPLETED || state=FAILED
    mv "$here/final-state" "$here/state" || echo $state >"$here/state"
  ) >/dev/null 2>&1 &
}

case $name in
sbatch)
  cp "$1" "$here/script"
  [ -e "$here/answers" ] || start
  echo 'Submitted batch job 7'
  ;;
scontrol) [ -e "$here/answers" ] || start ;;
srun)
  while [[ $1 == --* ]]; do
    if [ "$1" = --output ]; then shift && log=$1; fi
    shift
  done
  if [[ $log == *\\* ]]; then exit 1; fi # Slurm drops a backslash from the name, and then cannot open the file.
  echo $$ >"$here/pid"
  exec "$@" >>"${log/\%j_\%t/7_0}" 2>&1
  ;;
squeue)
  if [ -n "$SQUEUE_PARTITION" ]; then exit; fi
  if [ ! -e "$here/answers" ]; then exec echo "7 $(cat "$here/state" | grep . || echo RUNNING)"; fi
  # Each line of this file is one answer, with commas between jobs. No job is run then.
  answer=$(head -n 1 "$here/answers")
  sed -i 1d "$here/answers"
  if [[ $answer == error:* ]]; then echo "$answer" >&2 && exit 1; fi
  tr , '\n' <<<"$answer"
  ;;
nvidia-smi) printf 'GPU-aaaa\nGPU-bbbb\n' ;;
sacct) echo 'Slurm accounting storage is disabled' >&2 && exit 1 ;;
esac
