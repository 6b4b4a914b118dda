# shellcheck shell=bash
# What the scenes share. A scene runs in an empty folder, and whoever started it ends its whole session.
#
# A scene's header has model-labelled lines for scenes_test.cpp. "expect:" gives the status and the first finding.
# A healthy scene has "expect while running:" instead, with only a status, and is looked at without --exiting.
# "first line:", "change:" and "now:" give phrases in that finding, and "says:" and "never says:" in the whole report.
# "ends by:" gives a command that the "Now:" line must have. The test runs it, and the process must then end.
set -euo pipefail
PATH=$PATH:/usr/sbin
helpers=$(dirname "${BASH_SOURCE[0]}")
chmod 755 .

# Starts a command with streams of its own, and sets $started to its id. A background job would ignore SIGQUIT.
start() {
  env --default-signal "$@" </dev/null >>log 2>&1 &
  started=$!
}
await() { until "$@" >/dev/null 2>&1; do sleep 0.05; done; }
logged() { await grep -q "$1" log; }
# Below the ports that the kernel gives to outgoing connections, so that no other test takes it before it is bound.
free_port() {
  local candidate
  until candidate=$((20000 + SRANDOM % 12000)) && refuses "$candidate" 2>/dev/null; do :; done
  echo "$candidate"
}
has_children() { [[ $(wc -w <"/proc/$1/task/$1/children") -eq $2 ]]; }
refuses() { ! (: <>"/dev/tcp/127.0.0.1/$1"); }

# peer ROLE PORT [COUNT]: see peer.py.
peer() { start python3 "$helpers/peer.py" "$@"; }

# start_nginx WORKERS: it serves this folder on $port, and passes /up on to $upstream.
start_nginx() {
  port=$(free_port) upstream=$(free_port)
  cat >nginx.conf <<END
daemon off; pid nginx.pid; worker_processes $1; error_log stderr notice;
events { worker_connections 1000; }
http {
  access_log off;
  client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
  server {
    listen 127.0.0.1:$port; root $PWD;
    location /up { proxy_pass http://127.0.0.1:$upstream; proxy_read_timeout 1h; }
  }
}
END
  start nginx -e stderr -p "$PWD" -c nginx.conf
  server=$started
  await has_children "$server" "$1"
}

# Says which process to look at, and stays until it is ended.
staged() {
  sleep 0.6 # so that a connection has been silent for long enough to say so
  echo "PID $1"
  sleep 600
}
