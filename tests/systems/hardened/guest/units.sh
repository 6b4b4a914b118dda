# shellcheck shell=bash disable=SC2154
# The shop's unit under systemd, as it is shipped and with further options.

# What a report on the hung shop says only if it has the stacks.
stuck_receipt=(STUCK "waits to open" receipts/2.txt FIFO)

usual_hardening=(NoNewPrivileges=yes ProtectSystem=strict ProtectHome=yes PrivateTmp=yes PrivateDevices=yes PrivateIPC=yes
  PrivateUsers=yes ProtectProc=invisible ProcSubset=pid ProtectKernelTunables=yes ProtectKernelModules=yes
  ProtectKernelLogs=yes ProtectControlGroups=yes ProtectClock=yes ProtectHostname=yes LockPersonality=yes
  MemoryDenyWriteExecute=yes RestrictRealtime=yes RestrictSUIDSGID=yes RestrictNamespaces=yes RemoveIPC=yes
  'RestrictAddressFamilies=AF_UNIX AF_INET AF_INET6' CapabilityBoundingSet= SystemCallArchitectures=native
  SystemCallFilter=@system-service 'SystemCallFilter=~@resources @privileged' UMask=0077)

order() { curl -sSf -H 'Content-Type: text/plain' -d tea "http://127.0.0.1:8080/orders/$1"; }
has_metric() { curl -sSf http://127.0.0.1:8080/metrics | grep -xF "$1" >/dev/null; }

# hang_a_receipt STATE_FOLDER: nobody reads the FIFO, so the job that opens it never ends.
hang_a_receipt() {
  mkfifo -m 666 "$1/receipts/2.txt"
  order 2
  wait_until has_metric 'executor_active_threads{name="mail"} 1'
}

# What systemctl freeze and thaw do. They need D-Bus, which this machine lacks.
freeze_shop() { echo "$1" >/sys/fs/cgroup/system.slice/shop.service/cgroup.freeze; }

remove_shop() {
  freeze_shop 0
  systemctl kill --signal KILL shop
  systemctl stop shop
  systemctl reset-failed shop
  rm -rf /var/lib/private/shop /var/lib/shop /run/systemd/system/shop.service*
} 2>/dev/null

# Installs the shipped unit, with these lines in a drop-in.
install_shop() {
  afterwards remove_shop
  mkdir -p /etc/shop /run/systemd/system/shop.service.d
  cp "$project/samples/shop/pools.json" /etc/shop
  cp "$project/samples/shop/shop.service" /run/systemd/system
  printf '%s\n' '[Service]' Restart=no "$@" >/run/systemd/system/shop.service.d/case.conf
  systemctl daemon-reload
  journalctl --quiet --lines 1 --cursor-file cursor >/dev/null
}

# With Type=notify, `systemctl start` returns only after READY=1.
start_shop() {
  install_shop "$@"
  systemctl start shop || { read_journal && fail "that the unit starts"; }
  pid=$(systemctl show --value -p MainPID shop)
}

read_journal() {
  journalctl --sync
  output=$(journalctl --after-cursor "$(<cursor)" --output cat)
  echo "$output"
}

unit_has() { [[ $(systemctl show --value -p "$1" shop) == "$2" ]]; }
ends_with() { unit_has Result "$1" || fail "the result $1, not $(systemctl show --value -p Result shop)"; }

serves_and_stops() {
  start_shop "$@"
  curl -sSf http://127.0.0.1:8080/readyz
  order 1
  wait_until grep -qs tea /var/lib/shop/receipts/1.txt
  gives 0 poolstat --unit shop
  says OK
  systemctl stop shop
  read_journal
  says "poolstat: shop ($pid) ended"
  ends_with success
}

# hung_stop TEXT... -- OPTION...: the journal has those words, and the watchdog ends the shop before anything kills it.
hung_stop() {
  local texts=()
  while [[ $1 != -- ]]; do texts+=("$1") && shift; done
  start_shop "${@:2}"
  hang_a_receipt /var/lib/shop
  systemctl stop shop
  read_journal
  unit_has ExecMainStatus 124 || fail "that the watchdog ends it"
  output=$(journalctl --after-cursor "$(<cursor)" --output cat SYSLOG_IDENTIFIER=shop)
  says "${texts[@]}"
}

look_while_deactivating() {
  start_shop "$@"
  hang_a_receipt /var/lib/shop
  systemctl stop --no-block shop
  wait_until status_names_phase
  gives 1 poolstat --unit shop --exiting
  says "${stuck_receipt[@]}"
}
status_names_phase() { [[ $(systemctl show --value -p StatusText shop) == 'stopping: finish receipts'* ]]; }

# The shop cannot read the boot id, which must not make its record look like one of an earlier boot.
record_clock_runs() {
  start_shop ProcSubset=pid
  hang_a_receipt /var/lib/shop
  sleep 4
  gives 0 poolstat top --unit shop --count 1
  grep receipt <<<"$output" | grep -Eq '\b([4-9]|[1-9][0-9])(\.[0-9])? s\b' || fail "a task that is at least 4 s old"
}

frozen() {
  start_shop
  freeze_shop 1
  wait_until grep -qx "frozen 1" /sys/fs/cgroup/system.slice/shop.service/cgroup.events
  gives 1 poolstat --unit shop --exiting
  says frozen
  freeze_shop 0
  order 1
  gives 0 poolstat --unit shop
}

# A stopped process has no watchdog, so the verdict is the hook's.
hook_reports() {
  start_shop "$@"
  hang_a_receipt /var/lib/shop
  systemctl stop --no-block shop
  wait_until status_names_phase
  kill -STOP "$pid"
  wait_until unit_has ActiveState failed
  read_journal
  says process-stopped "shop ($pid) was killed"
}

hook_after_own_end() {
  start_shop Type=exec ExecStart= 'ExecStart=sleep 1'
  wait_until unit_has ActiveState inactive
  read_journal
  never_says poolstat
  ends_with success
}

hook_is_missed() {
  start_shop
  mv /usr/local/bin/poolstat /usr/local/bin/away
  afterwards mv /usr/local/bin/away /usr/local/bin/poolstat
  systemctl stop shop
  read_journal
  ends_with exit-code
}

hook_in_usr_bin() {
  mv /usr/local/bin/poolstat /usr/local/bin/away
  ln -s /usr/local/bin/away /usr/bin/poolstat
  afterwards mv /usr/local/bin/away /usr/local/bin/poolstat
  afterwards rm /usr/bin/poolstat
  serves_and_stops "$@"
}

# The shell survives SIGTERM and waits for its child, which only a signal to the whole unit ends.
hook_signals_children() {
  start_shop Type=exec ExecStart= "ExecStart=sh -c 'trap : TERM; sleep 600; true'"
  wait_until pgrep -P "$pid" -x sleep
  systemctl stop shop
  read_journal
  never_says killed
  ends_with success
}

file_capabilities() {
  cp /usr/local/bin/shop /usr/local/bin/capable-shop
  afterwards rm /usr/local/bin/capable-shop
  setcap cap_net_bind_service+ep /usr/local/bin/capable-shop
  hung_stop "$@" -- DynamicUser=no User=user ExecStart= \
    'ExecStart=/usr/local/bin/capable-shop 127.0.0.1 8080 %S/shop /etc/shop/pools.json' SyslogIdentifier=shop
  compgen -G '/var/lib/shop/*.poolstat' || fail "a flight record in POOLSTAT_DIR"
}

# wrapped SAMPLE TEXT... -- OPTION...: `poolstat run` is the unit's main process.
wrapped() {
  local texts=() sample=$1
  shift
  while [[ $1 != -- ]]; do texts+=("$1") && shift; done
  start_shop "${@:2}" Type=exec ExecStop= Environment="$uninviting" ExecStart= \
    "ExecStart=poolstat run --timeout 2s -- /usr/local/project/build/samples/hangs/$sample"
  wait_until unit_has ActiveState failed
  read_journal
  says "${texts[@]}"
  unit_has ExecMainStatus 124 || fail "status 124"
}

never_ready() {
  install_shop 'RestrictAddressFamilies=AF_INET AF_INET6' TimeoutStartSec=5
  gives 1 systemctl start shop
  read_journal
  says 'RestrictAddressFamilies=' AF_UNIX
}

unit_cases() {
  local hard=("${usual_hardening[@]}")
  check "unit as shipped: starts, serves and stops" 1 serves_and_stops
  check "unit as shipped: a hung stop leaves a verdict" 1 hung_stop "${stuck_receipt[@]}" --
  check "unit as shipped: a frozen shop is called frozen" 1 frozen
  check "unit hardened: starts, serves and stops" 2 serves_and_stops "${hard[@]}"
  check "unit hardened: a hung stop leaves a verdict" 1 hung_stop "${stuck_receipt[@]}" -- "${hard[@]}"
  check "unit hardened: at scope 2 the watchdog names the setting" 2 \
    hung_stop receipt kernel.yama.ptrace_scope AmbientCapabilities=CAP_SYS_PTRACE -- "${hard[@]}"
  check "unit hardened: at scope 2 the watchdog works with that setting" 2 hung_stop "${stuck_receipt[@]}" -- \
    "${hard[@]}" CapabilityBoundingSet=CAP_SYS_PTRACE AmbientCapabilities=CAP_SYS_PTRACE
  check "unit hardened: root looks while it is deactivating" 2 look_while_deactivating "${hard[@]}"
  check "unit hardened: the hook reports when the watchdog cannot" 2 hook_reports "${hard[@]}"
  check "unit hardened: run finds a deadlock" 1 wrapped lock_cycle deadlock lock_cycle.cpp: -- "${hard[@]}"
  check "unit hardened: run names the filter that costs a running thread's stack" 1 \
    wrapped spin_on_flag busy-loop SystemCallFilter=ptrace -- "${hard[@]}"
  check "unit hardened: run has that stack once ptrace is allowed" 1 \
    wrapped spin_on_flag busy-loop match_orders -- "${hard[@]}" SystemCallFilter=ptrace
  check "unit option: a filter that returns EPERM" 1 \
    hung_stop "${stuck_receipt[@]}" -- "${hard[@]}" SystemCallErrorNumber=EPERM
  check "unit option: a filter that kills the report is named" 1 \
    hung_stop SIGSYS SystemCallFilter= 'saved the flight record' -- SystemCallFilter=~process_vm_readv
  check "unit option: a filter that denies reading memory is named" 1 \
    hung_stop SystemCallFilter=process_vm_readv 'saved the flight record' -- SystemCallFilter=~process_vm_readv SystemCallErrorNumber=EPERM
  check "unit option: NoExecPaths is named" 1 hung_stop ExecPaths= 'saved the flight record' -- \
    NoExecPaths=/ 'ExecPaths=/usr/local/bin/shop /usr/lib /usr/local/lib'
  check "unit option: without AF_UNIX the shop says why it is never ready" 1 never_ready
  check "unit option: with ProcSubset=pid the record's clock runs" 1 record_clock_runs
  check "unit option: file capabilities" 1 file_capabilities receipt AmbientCapabilities=
  check "unit option: ambient capabilities" 1 hung_stop "${stuck_receipt[@]}" -- AmbientCapabilities=CAP_NET_BIND_SERVICE
  check "unit hook: is silent after the service's own end" 1 hook_after_own_end
  check "unit hook: fails the unit if poolstat is missing" 1 hook_is_missed
  check "unit hook: finds poolstat in /usr/bin" 1 hook_in_usr_bin
  check "unit hook: signals the children, as systemd would" 1 hook_signals_children
}
