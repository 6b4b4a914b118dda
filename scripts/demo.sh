#!/usr/bin/env bash
# Starts a service whose shutdown hangs, and has poolstat explain it. The argument is the build folder.
set -euo pipefail
build=$1
report=$build/demo-report.json

coproc service { exec "$build/samples/hangs/task_waits_for_lock" 2>/dev/null; }
pid=$!
trap 'kill -KILL "$pid"; wait "$pid" 2>/dev/null || true' EXIT
read -r -t 60 _ <&"${service[0]}"

# Status 1 says that an error was found, which is the point here.
show() {
  printf '\n$ poolstat %s\n' "$*"
  local status=0
  "$build/poolstat" "$@" || status=$?
  ((status == 1))
}

echo "The shutdown of samples/hangs/task_waits_for_lock.cpp, process $pid, does not end."
show "$pid" --save "$report"
show report "$report"
