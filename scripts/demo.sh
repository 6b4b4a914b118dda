#!/usr/bin/env bash
# Starts two programs whose shutdown hangs, and has poolstat explain each. The argument is the build folder.
set -euo pipefail
build=$1

# explain SAMPLE OPTION...
explain() (
  coproc sample { exec "$build/samples/hangs/$1" 2>/dev/null; }
  pid=$!
  trap 'kill -KILL "$pid"; wait "$pid" 2>/dev/null || true' EXIT
  read -r -t 60 _ <&"${sample[0]}"
  printf '\n$ poolstat %s\n' "$pid ${*:2}"
  status=0
  "$build/poolstat" "$pid" "${@:2}" || status=$?
  ((status == 1)) # Status 1 says that an error was found, which is the point here.
)

printf '\n1. samples/hangs/missed_wakeup.cpp is an ordinary program that does not exit.\n'
explain missed_wakeup --exiting

printf "\n2. samples/hangs/task_waits_for_lock.cpp uses poolstat's executor, and its shutdown does not end.\n"
explain task_waits_for_lock --save "$build/demo-report.json" --html "$build/demo-report.html"

printf '\nOpen %s in a browser to see that report as a page. The command is %s.\n' "$build/demo-report.html" "$build/poolstat"
