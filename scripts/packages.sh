# shellcheck shell=bash disable=SC2034
# What ./dev and .ci/run need, by Debian's names. NAME:PROGRAM is satisfied by that program from anywhere.

demo_packages=(g++ cmake ninja-build pkgconf libunwind-dev libdw-dev libcapstone-dev zlib1g-dev libdeflate-dev
  libiberty-dev libfmt-dev nlohmann-json3-dev libcli11-dev)
build_packages=("${demo_packages[@]}" make ccache libcpp-httplib-dev libsqlite3-dev libpq-dev)
test_libraries=(catch2 libvalijson-dev)
test_packages=("${test_libraries[@]}" postgresql pgbouncer)
bench_packages=(libasio-dev libtbb-dev elfutils gdb iproute2 time)
all_test_packages=("${bench_packages[@]}" clang-19 libdebuginfod1 libabsl-dev libglib2.0-dev
  libspdlog-dev rustc:rustc redis-server nginx haproxy gunicorn curl default-jdk-headless:javac nodejs:node python3
  debian-archive-keyring chromium prometheus tmux systemd git groff-base dpkg-dev file liblzma-dev libbz2-dev
  rabbitmq-server librabbitmq-dev musl-tools libmosquitto-dev libssl-dev libuv1-dev libzmq3-dev qtbase5-dev
  libcurl4-openssl-dev libev-dev libevent-dev libhiredis-dev libmicrohttpd-dev libnng-dev librdkafka-dev
  libboost1.81-dev python3-dev golang-go:go cargo:cargo librust-tokio-dev)
package_packages=(liblzma-dev libbz2-dev dpkg-dev file debian-archive-keyring)
fuzz_packages=(clang-19 libclang-rt-19-dev gdb)

cache=${XDG_CACHE_HOME:-$HOME/.cache}/poolstat
newer_glibc=$cache/glibc/usr/lib/x86_64-linux-gnu
libcxx=$cache/libc++/usr/lib/llvm-19

python_versions=(3.9 3.10 3.12 3.13 3.14) # Debian has 3.11.

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

need_packages() {
  local entry missing=()
  if ! command -v apt-get >/dev/null; then
    echo "This is not a Debian system. If the build fails, install your system's equivalents of: ${*%:*}" >&2
    return
  fi
  for entry in "$@"; do
    [[ $entry == *:* ]] && command -v "${entry#*:}" >/dev/null && continue
    [[ $(dpkg-query -W -f '${Status}' "${entry%:*}" 2>/dev/null) == *'ok installed'* ]] || missing+=("${entry%:*}")
  done
  ((${#missing[@]} > 0)) || return 0
  if ((EUID != 0)) && ! command -v sudo >/dev/null; then
    echo "There is no sudo here. As root, run: apt-get install ${missing[*]}" >&2
    return 1
  fi
  echo "Installing: ${missing[*]}"
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

# Unpacks Debian 13's libc into the cache, from the mirror that this machine uses. Nothing is installed.
need_newer_glibc() {
  [[ -f $newer_glibc/libc.so.6 ]] && return
  echo "Fetching Debian 13's glibc into $cache"
  local mirror work
  # shellcheck disable=SC2016 # This is a variable of apt's.
  mirror=$(apt-get indextargets --format '$(REPO_URI)' --no-release-info | grep -m1 '/debian/$')
  work=$(mktemp -d)
  mkdir -p "$work/lists/partial" "$cache"
  echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie main" >"$work/sources.list"
  local private=(-qq -o Dir::Etc::SourceList="$work/sources.list" -o Dir::Etc::SourceParts=- -o Dir::State::Lists="$work/lists"
    -o Dir::State::Status=/dev/null -o Dir::Cache="$work" -o APT::Sandbox::User="$(id -un)")
  (cd "$work" && apt-get "${private[@]}" update && apt-get "${private[@]}" download libc6 && dpkg-deb -x libc6_*.deb glibc)
  mv -T "$work/glibc" "$cache/glibc"
  rm -r "$work"
}

# Unpacks libc++ into the cache. It cannot be installed, because its packages conflict with libunwind-dev.
need_libcxx() {
  [[ -f $libcxx/include/c++/v1/mutex ]] && return
  echo "Fetching libc++ into $cache"
  local work package
  work=$(mktemp -d)
  mkdir -p "$work/lists/partial" "$cache"
  local private=(-qq -o Dir::State::Lists="$work/lists" -o Dir::Cache="$work" -o APT::Sandbox::User="$(id -un)")
  (cd "$work" && apt-get "${private[@]}" update &&
    apt-get "${private[@]}" download libc++-19-dev libc++1-19 libc++abi-19-dev libc++abi1-19 libunwind-19 libunwind-19-dev)
  for package in "$work"/*.deb; do dpkg-deb -x "$package" "$work/libc++"; done
  mv -T "$work/libc++" "$cache/libc++"
  rm -r "$work"
}

# need_from_conda FOLDER PACKAGE...: installs the packages from conda-forge into that folder of the cache.
need_from_conda() {
  local folder=$cache/$1
  [[ -f $folder/installed ]] && return
  if ! command -v micromamba >/dev/null; then
    echo "micromamba is needed to install ${*:2} from conda-forge." >&2
    return 1
  fi
  echo "Fetching ${*:2} into $folder"
  micromamba create --quiet --yes --prefix "$folder" --override-channels --channel conda-forge "${@:2}"
  touch "$folder/installed"
}

# Sets $pythons to the interpreters of the other versions, as a CMake list.
need_pythons() {
  local version
  pythons=
  for version in "${python_versions[@]}"; do
    need_from_conda "python$version" "python=$version"
    pythons+=${pythons:+;}$cache/python$version/bin/python$version
  done
}
