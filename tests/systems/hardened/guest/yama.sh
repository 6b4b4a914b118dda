# shellcheck shell=bash disable=SC2154
# The command under Yama, for each kind of user.

uninviting=LD_PRELOAD=/usr/local/uninviting.so
user=(setpriv --reuid 1000 --regid 1000 --clear-groups)
stranger=(setpriv --reuid 1001 --regid 1001 --clear-groups)
ptrace=(--inh-caps +sys_ptrace --ambient-caps +sys_ptrace)
ptrace_and_read=(--inh-caps '+sys_ptrace,+dac_read_search' --ambient-caps '+sys_ptrace,+dac_read_search')

as_user() { "${user[@]}" "$@"; }
as_user_with_ptrace() { "${user[@]}" "${ptrace[@]}" "$@"; }
as_stranger_with_ptrace() { "${stranger[@]}" "${ptrace[@]}" "$@"; }
as_stranger_with_both() { "${stranger[@]}" "${ptrace_and_read[@]}" "$@"; }
as_root() { "$@"; }
as_root_without_ptrace() { setpriv --bounding-set -sys_ptrace "$@"; }

# with_proc OPTIONS COMMAND...: gives the command a /proc of its own, as ProcSubset= and ProtectProc= do.
# shellcheck disable=SC2016
with_proc() { unshare --mount sh -c 'mount -t proc -o "$0" proc /proc && exec "$@"' "$@"; }
as_user_who_cannot_see_yama() { with_proc subset=pid "${user[@]}" "$@"; }
as_stranger_under_hidepid() { with_proc hidepid=invisible "${stranger[@]}" "$@"; }

# Starts a sample as the user, and sets $pid. It is no relative of the tool, and does not invite tracers.
start() {
  "${user[@]}" env "$uninviting" "$hangs/$1" >sample.log 2>&1 </dev/null &
  pid=$!
  disown
  afterwards kill -KILL "$pid"
  wait_until grep -qs ready sample.log
}

has_ended() { [[ ! -e /proc/$pid/fd/0 ]]; }

finds_deadlock() {
  start lock_cycle
  gives 1 "$1" poolstat "$pid" --exiting
  says deadlock lock_cycle.cpp: 'Account::lock of accounts[1]'
}

# Only a stop with ptrace gives the stack of a running thread.
finds_busy_loop() {
  start spin_on_flag
  gives 1 "$1" poolstat "$pid" --exiting
  says busy-loop match_orders spin_on_flag.cpp:
}

# is_refused WHO TEXT...
is_refused() {
  start lock_cycle
  gives 3 "$1" poolstat "$pid" --exiting
  is_one_line
  says "${@:2}"
}

reads_flight_record() {
  start task_ignores_stop
  gives 1 as_user poolstat "$pid"
  says cancellation-ignored reindex "ptrace_scope is $1"
  gives 0 as_user poolstat check "$pid"
  says search
  gives 0 as_user poolstat events "$pid"
  says reindex
  gives 0 as_user poolstat top "$pid" --count 1
  says reindex
  gives 0 as_user poolstat
  says "$pid" search
}

never_ok_from_record_alone() {
  start task_deadlock
  gives 3 as_user poolstat "$pid"
  says UNKNOWN "ptrace_scope is $1"
}

# runs WHO SAMPLE TEXT...: the sample is a grandchild, as a test is under a test runner.
runs() {
  # shellcheck disable=SC2016
  gives 124 "$1" env "$uninviting" poolstat run --timeout 2s -- sh -c '"$0"; true' "$hangs/$2"
  says "${@:3}"
  ! pgrep -x "$2" || fail "that the sample has ended"
}

# stops WHO TEXT...: the sample gets a signal that it ignores.
stops() {
  start lock_cycle
  gives 1 "$1" poolstat stop "$pid" --signal WINCH --grace 1s --kill
  says "${@:2}" 'was killed'
  wait_until has_ended
}

stops_at_once() {
  start lock_cycle
  gives 0 as_user poolstat stop "$pid"
  says 'after SIGTERM'
  wait_until has_ended
}

# watchdog_says WHO TEXT...
watchdog_says() {
  "$1" shop 127.0.0.1 8080 state "$project/samples/shop/pools.json" >shop.log 2>&1 </dev/null &
  local job=$!
  wait_until grep -qs Listening shop.log
  pid=$(pgrep -x shop)
  afterwards kill -KILL "$pid"
  hang_a_receipt state
  kill "$pid"
  wait_until grep -q 'the report is in' shop.log
  output=$(<shop.log)
  echo "$output"
  says "${@:2}"
  [[ $output =~ the\ report\ is\ in\ ([^$'\n']*\.json) && -s ${BASH_REMATCH[1]} ]] || fail "a saved report"
  kill -KILL "$pid"
  wait "$job" || true
}

yama_cases() {
  local scope=$1 setting="kernel.yama.ptrace_scope is $1"
  yama() { check "yama $scope: $1" "$scope" "${@:2}"; }

  yama "a user's look at a sibling names the setting" is_refused as_user "$setting"
  yama "a user reads the flight record" reads_flight_record "$scope"
  yama "a hang that the record cannot show is unknown" never_ok_from_record_alone "$scope"
  yama "stop ends a user's process" stops_at_once
  yama "stop names the setting, and still kills" stops as_user "$setting"
  if ((scope == 1)); then
    yama "run finds a deadlock for a user" runs as_user lock_cycle deadlock lock_cycle.cpp:
    yama "run finds a busy loop for a user" runs as_user spin_on_flag busy-loop match_orders
    yama "run works where the setting is hidden" runs as_user_who_cannot_see_yama lock_cycle deadlock lock_cycle.cpp:
    yama "a user's watchdog has stacks" watchdog_says as_user "${stuck_receipt[@]}"
    yama "hidepid is named" is_refused as_stranger_under_hidepid hidepid ProtectProc=
  else
    yama "run names the setting, and still kills" runs as_user lock_cycle "$setting"
    yama "a user's watchdog names the setting" watchdog_says as_user receipt "$setting"
  fi
  if ((scope == 3)); then
    yama "root is told of the setting" is_refused as_root "$setting" reboot
    return
  fi
  yama "a hidden setting is named" is_refused as_user_who_cannot_see_yama kernel.yama.ptrace_scope
  yama "root finds a deadlock" finds_deadlock as_root
  yama "root finds a busy loop" finds_busy_loop as_root
  yama "root without CAP_SYS_PTRACE is told of it" is_refused as_root_without_ptrace CAP_SYS_PTRACE
  yama "a user with CAP_SYS_PTRACE finds a busy loop" finds_busy_loop as_user_with_ptrace
  yama "another user with CAP_SYS_PTRACE is told what else it takes" is_refused as_stranger_with_ptrace CAP_DAC_READ_SEARCH
  yama "another user with both capabilities finds a deadlock" finds_deadlock as_stranger_with_both
  yama "stop finds a deadlock for root" stops as_root deadlock lock_cycle.cpp:
  yama "run finds a deadlock with CAP_SYS_PTRACE" runs as_user_with_ptrace lock_cycle deadlock lock_cycle.cpp:
  yama "a watchdog with CAP_SYS_PTRACE has stacks" watchdog_says as_user_with_ptrace "${stuck_receipt[@]}"
}

# The samples invite any tracer, which Yama allows at scope 1.
catalogue_cases() {
  local source
  for source in "$project"/samples/hangs/*.cpp; do
    check "catalogue: $(basename "$source" .cpp)" 1 as_user env POOLSTAT_ONE_LOOK=1 \
      POOLSTAT_SAMPLE="${source#"$project"/}" timeout 900 "$project/build/tests/catalogue_test" '[sample]'
  done
}
