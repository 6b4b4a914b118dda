# shellcheck shell=bash disable=SC2034
# What ./dev and .ci/run need, by Debian's names. NAME:PROGRAM is satisfied by that program from anywhere.

demo_packages=(g++ cmake ninja-build pkgconf libunwind-dev libdw-dev libcapstone-dev zlib1g-dev libdeflate-dev
  libiberty-dev libfmt-dev nlohmann-json3-dev libcli11-dev)
build_packages=("${demo_packages[@]}" make ccache libcpp-httplib-dev libsqlite3-dev libpq-dev)
test_libraries=(catch2 libvalijson-dev)
test_packages=("${test_libraries[@]}" postgresql pgbouncer python3)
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

# Prints the address of the Debian mirror that this machine uses.
debian_mirror() {
  # shellcheck disable=SC2016 # This is a variable of apt's.
  apt-get indextargets --format '$(REPO_URI)' --no-release-info | grep -m1 '/debian/$'
}

debian_release() { sed -n 's/^VERSION_CODENAME=//p' /etc/os-release; }

# start_private_apt RELEASE [APT_OPTION...]: makes the folder $work, and sets $private to the options that keep all of
# apt's state there. The release is a name such as trixie, or "this" for the machine's own sources.
start_private_apt() {
  mkdir -p "$cache"
  work=$(mktemp -d -p "$cache")
  mkdir -p "$work"/{lists,archives}/partial
  private=(-o Dir::State::Lists="$work/lists" -o Dir::State::Status=/dev/null -o Dir::Cache="$work" -o Debug::NoLocking=1
    -o APT::Sandbox::User="$(id -un)" "${@:2}")
  if [[ $1 != this ]]; then
    local line
    line="[signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $(debian_mirror) $1 main"
    printf '%s\n' "deb $line" "deb-src $line" >"$work/sources.list"
    private+=(-o Dir::Etc::SourceList="$work/sources.list" -o Dir::Etc::SourceParts=-)
  fi
  apt-get -qq "${private[@]}" update
}

# need_from_debian FOLDER RELEASE PACKAGE...: unpacks the packages into that folder of the cache. Nothing is installed.
need_from_debian() {
  local folder=$cache/$1 work private package
  [[ -d $folder ]] && return
  echo "Fetching ${*:3} into $folder"
  start_private_apt "$2"
  (cd "$work" && apt-get -qq "${private[@]}" download "${@:3}")
  for package in "$work"/*.deb; do dpkg-deb -x "$package" "$work/root"; done
  mv -T "$work/root" "$folder"
  rm -r "$work"
}

need_newer_glibc() { need_from_debian glibc trixie libc6; }

# libc++ cannot be installed, because its packages conflict with libunwind-dev.
need_libcxx() {
  need_from_debian libc++ this libc++-19-dev libc++1-19 libc++abi-19-dev libc++abi1-19 libunwind-19 libunwind-19-dev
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
