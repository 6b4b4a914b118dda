#!/usr/bin/env bash
# Starts a sample that hangs, and explains it with FOLDER/poolstat, whose root is that folder with only /proc added.
# Usage: in_empty_root.sh FOLDER SAMPLE [OPTION...]
set -euo pipefail

# The sample ends with the namespace.
[[ $$ == 1 ]] || exec unshare --map-root-user --mount --pid --fork --kill-child "$0" "$@"

mkdir -p "$1/proc"
mount -t proc proc "$1/proc"
coproc sample { exec "$2" 2>/dev/null; }
pid=$!
read -r -t 60 _ <&"${sample[0]}"
env -i "$(command -v unshare)" --root="$1" /poolstat "$pid" "${@:3}"
