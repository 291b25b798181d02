#!/bin/bash
# Runs at every boot. Leaves its result in the status file, and its output in CloudWatch Logs.
# shellcheck source-path=SCRIPTDIR
cd "${0%/*}" || exit
. ./common.sh

step() {
  status="failed: $1"
  say "$1"
}

finish() {
  echo "$status" >"$STATUS_FILE"
  say "boot $status"
  ./ship-log.sh || say "the log was not sent to CloudWatch"
}

: >"$LOG_FILE"
echo booting >"$STATUS_FILE"
trap finish EXIT

step "installing packages"
need aws awscli-2
need mkfs.xfs xfsprogs
need mount-s3 mount-s3

step "building the cache volume"
./cache.sh

step "mounting s3://$BUCKET/$PREFIX on $MOUNT"
retry systemctl start shardline-mount

if [[ -e server.sh ]]; then
  step "starting the server"
  ./server.sh
fi
status=$STATUS_OK
