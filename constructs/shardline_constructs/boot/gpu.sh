#!/bin/bash
# Reports the mean use of this node's GPUs once a minute, whether or not a job is running.
# shellcheck source-path=SCRIPTDIR
. "${0%/*}/common.sh"

while true; do
  mean=$(for _ in 1 2 3 4 5 6; do
    nvidia-smi --query-gpu=utilization.gpu --format=csv,noheader,nounits || true
    sleep "$pause"
  done | awk '/^[0-9]+$/ {sum += $1; n++} END {if (n) print sum / n}')
  # With no reading nothing is sent: a broken driver is not an idle GPU.
  [[ -z $mean ]] || aws cloudwatch put-metric-data --region "$REGION" --namespace "$NAMESPACE" \
    --metric-name "$GPU_METRIC" --unit Percent --value "$mean" || true
done
