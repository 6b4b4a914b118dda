# shellcheck shell=bash disable=SC2154
# What ./dev package makes. Source packages.sh and arm64.sh first. A PROCESSOR is x86_64 or arm64.

static_size_limit=12000000
httplib_source=$cache/httplib

# Debian ships cpp-httplib only as a shared library. Its source package has the one header that a static tool needs.
need_httplib_source() {
  [[ -f $httplib_source/httplib.h ]] && return
  echo "Fetching the source of cpp-httplib into $httplib_source"
  local work private
  start_private_apt "$(debian_release)"
  (cd "$work" && apt-get -qq "${private[@]}" source cpp-httplib >/dev/null)
  mv -T "$work"/cpp-httplib-*/ "$httplib_source"
  rm -r "$work"
}

is_native() { [[ $(uname -m) == "${1/arm64/aarch64}" ]]; }

# build_static PROCESSOR [CMAKE_OPTION...]: builds build-package-PROCESSOR/poolstat-static, and nothing else.
build_static() {
  local folder=build-package-$1
  local options=(-DCMAKE_CXX_COMPILER_LAUNCHER=ccache -DBUILD_TESTING=OFF -DPOOLSTAT_HTTPLIB_DIR="$httplib_source")
  if is_native "$1"; then
    need_packages "${build_packages[@]}" "${package_packages[@]}"
  elif [[ $1 == arm64 ]]; then
    need_packages "${build_packages[@]}" "${package_packages[@]}"
    need_arm64
    options+=(--toolchain cmake/arm64.cmake -DCMAKE_SYSROOT="$arm64_root")
  else
    echo "This machine cannot build for $1. The processors are x86_64, on such a machine, and arm64." >&2
    return 1
  fi
  need_httplib_source
  cmake -S . -B "$folder" -G Ninja --log-level=WARNING "${options[@]}" "${@:2}"
  cmake --build "$folder" --parallel "$(nproc)" --target poolstat_static
}

# The Depends field for a program of any processor. dpkg-shlibdeps needs that processor's packages to be installed, but
# this machine's have the same names and versions.
debian_dependencies() {
  local soname
  readelf --dynamic "$1" | sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p' | while read -r soname; do
    # Two libraries are named after the processor. Each comes in one package with the library that replaces it here.
    case $soname in
      ld-linux*) soname=libc.so.6 ;;
      libunwind-*) soname=libunwind.so.${soname##*.} ;;
    esac
    if ! sed -n "s/^${soname%.so.*} ${soname##*.so.} //p" /var/lib/dpkg/info/*.shlibs | grep .; then
      echo "No installed package has $soname." >&2
      return 1
    fi
  done | sort -u | paste -s -d , | sed 's/,/, /g'
}

# make_package PROCESSOR: leaves the static tool and the .deb in dist.
make_package() {
  local folder=build-package-$1 program=dist/poolstat-$1 strip=strip options=() dependencies size
  build_static "$1"
  cmake --build "$folder" --parallel "$(nproc)"
  if ! is_native "$1"; then
    strip=aarch64-linux-gnu-strip
    dependencies=$(debian_dependencies "$folder/poolstat")
    options=(-D CPACK_DEBIAN_PACKAGE_DEPENDS="$dependencies")
  fi

  mkdir -p dist
  "$strip" -o "$program" "$folder/poolstat-static"
  size=$(stat --format %s "$program")
  if ((size > static_size_limit)); then
    rm "$program"
    echo "$program has $size bytes, and the limit is $static_size_limit." >&2
    return 1
  fi
  cpack --config "$folder/CPackConfig.cmake" -B "$folder/deb" "${options[@]}" >/dev/null
  mv "$folder"/deb/*.deb dist
}
