#!/bin/bash
# Installs the runtime once, starts the server and waits until it has loaded the promoted models.
# shellcheck source-path=SCRIPTDIR
. "${0%/*}/common.sh"

venv=/opt/shardline
if [[ ! -e $venv/installed ]]; then
  need python3.12 python3.12
  # /tmp is held in memory on AL2023.
  export TMPDIR=$WORK_DIR
  archive=$WORK_DIR/runtime.pyz
  retry aws s3 cp --region "$REGION" --only-show-errors "$BUNDLE" "$archive"
  python3.12 -m venv --clear "$venv"
  retry "$venv/bin/python" "$archive" install
  rm "$archive"
  # Flushed first, so that a power cut cannot leave the mark without the files.
  sync -f "$venv"
  touch "$venv/installed"
fi

id shardline &>/dev/null || useradd --system --no-create-home --shell /sbin/nologin shardline
systemctl start shardline-serve

deadline=$((SECONDS + ${READY_SECONDS:-420}))
until curl -fs --noproxy '*' --max-time 5 -o /dev/null "$READY_URL"; do
  if ((SECONDS > deadline)); then
    say "$READY_URL never answered 200"
    journalctl -u shardline-serve -n 100 --no-pager
    exit 1
  fi
  sleep 1
done
