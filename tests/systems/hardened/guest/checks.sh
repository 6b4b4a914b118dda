# shellcheck shell=bash
# How a case is run, and what it can check.

passed=0 failed=0
mapfile -t patterns <patterns

is_wanted() {
  local pattern
  for pattern in "${patterns[@]}"; do [[ $1 =~ $pattern ]] && return; done
  return 1
}

# check NAME SCOPE COMMAND...: runs a case in an empty folder, with Yama at that scope. It fails if any command in it does.
check() {
  is_wanted "$1" || return 0
  local folder
  folder=$(mktemp -d)
  chmod 777 "$folder"
  (
    set -e
    echo "$2" >/proc/sys/kernel/yama/ptrace_scope
    cd "$folder"
    trap clean_up EXIT
    "${@:3}"
  ) >/run/case.log 2>&1
  # shellcheck disable=SC2181 # inside a condition, set -e would have no effect
  if (($? == 0)); then
    echo "ok      $1"
    ((++passed))
  else
    echo "FAILED  $1"
    sed 's/^/        /' /run/case.log
    ((++failed))
  fi
  { echo "== $1" && cat /run/case.log; } >/dev/console
}

# afterwards COMMAND...: runs it when the case ends. Its words must have no spaces.
cleanups=()
afterwards() { cleanups+=("$*"); }

clean_up() {
  local cleanup
  for cleanup in "${cleanups[@]}"; do $cleanup || true; done
}

fail() {
  echo "Expected $*"
  exit 1
}

wait_until() {
  local deadline=$((SECONDS + 90))
  until "$@"; do
    ((SECONDS < deadline)) || fail "in time: $*"
    sleep 0.2
  done
}

# gives STATUS COMMAND...: runs the command, and leaves what it prints in $output.
gives() {
  local status=0
  output=$("${@:2}" 2>&1) || status=$?
  echo "$output"
  ((status == $1)) || fail "status $1, not $status, of: ${*:2}"
}

says() {
  local text
  for text in "$@"; do [[ $output == *"$text"* ]] || fail "the words: $text"; done
}

never_says() { [[ $output != *"$1"* ]] || fail "no such words: $1"; }

is_one_line() { [[ $output != *$'\n'* ]] || fail "one line"; }
