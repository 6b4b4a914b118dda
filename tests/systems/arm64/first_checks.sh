# shellcheck shell=sh
# Runs in the virtual machine. Usage: first_checks.sh TOOL FOLDER_OF_SAMPLES
# At its end it prints an archive of the files that it saved, with its own verdict on each, in lines that start "file: ".
tool=$PWD/$1 samples=$PWD/$2
mkdir -p /tmp/saved /tmp/verdicts /tmp/records
cp tests/fixtures/*.poolstat tests/fixtures/*.json /tmp/saved
cd /tmp || exit

start() {
  : >output
  POOLSTAT_DIR=/tmp/records "$samples/$1" >output 2>&1 </dev/null &
  pid=$!
  until grep -q ready output; do kill -0 "$pid" && sleep 0.2 || exit; done
  sleep 1
}

# expect WHAT TEXT ARGUMENT...: the tool must find an error, and say this.
expect() {
  what=$1 text=$2 status=0
  shift 2
  "$tool" "$@" >said 2>&1 || status=$?
  if [ "$status" = 1 ] && grep -q "$text" said; then
    echo "ok    $what"
  else
    echo "FAIL  $what, with status $status:" && cat said && exit 1
  fi
}

look='--exiting --window 500ms --deadline 60s'
# shellcheck disable=SC2086,SC3045 # $look is several words, and busybox has ulimit -c.
{
  ulimit -c unlimited
  start lock_cycle
  expect 'a cycle of locks' 'wants mutex Account::lock of accounts\[0\]' "$pid" $look --save saved/arm64-report.json
  kill -KILL "$pid"

  start missed_wakeup
  cause='sets stopping_ but does not notify wake_'
  expect 'a missed wake-up' "$cause" "$pid" $look --save-snapshot saved/arm64-snapshot.json
  kill -ABRT "$pid"
  wait "$pid" || true
  expect 'the same from a core' "$cause" report core --exiting

  # Its main thread waits in syscall(), whose caller is known only to the link register.
  start task_waits_for_lock
  expect 'a task that waits for a lock, with no thread stopped' 'main .* waiting in .*task_waits_for_lock.cpp' "$pid" $look --no-stop
  kill -KILL "$pid"
  wait "$pid" || true
  cp records/* saved/arm64-record.poolstat
}

for file in saved/*; do "$tool" report "$file" --json >"verdicts/${file#*/}" || [ $? = 1 ]; done
tar -cz saved verdicts | base64 | sed 's/^/file: /'
