# shellcheck shell=bash disable=SC2034,SC2154
# What a build for arm64 needs on a machine of another kind. Source packages.sh first.

arm64_root=$cache/arm64
arm64_libraries=(libc6-dev libstdc++6 libunwind-dev libdw-dev zlib1g-dev libdeflate-dev libiberty-dev
  libfmt-dev libcpp-httplib-dev libsqlite3-dev libpq-dev liblzma-dev libbz2-dev libzstd-dev)

# unpack_arm64 FOLDER PACKAGE...: unpacks Debian's arm64 packages, and those that they depend on. Nothing is installed,
# and the machine's own apt does not learn of arm64.
unpack_arm64() {
  local folder=$1 work private package link
  [[ $(cat "$folder/packages" 2>/dev/null) == "${*:2}" ]] && return
  echo "Fetching packages for arm64 into $folder"
  start_private_apt this -o APT::Architecture=arm64 -o APT::Architectures=arm64
  apt-get -qq "${private[@]}" install --yes --download-only --no-install-recommends "${@:2}"
  for package in "$work"/archives/*.deb; do dpkg-deb -x "$package" "$work/root"; done
  # An absolute link would lead out of the folder.
  while read -r link; do
    ln -sfnr "$work/root$(readlink "$link")" "$link"
  done < <(find "$work/root" -type l -lname '/*')
  echo "${*:2}" >"$work/root/packages"
  rm -rf "$folder"
  mv -T "$work/root" "$folder"
  rm -r "$work"
}

# After this, cmake --toolchain cmake/arm64.cmake -DCMAKE_SYSROOT="$arm64_root" builds for arm64.
need_arm64() {
  need_packages g++-aarch64-linux-gnu
  unpack_arm64 "$arm64_root" "${arm64_libraries[@]}" nlohmann-json3-dev libcli11-dev catch2 libvalijson-dev
}

# configure_quick_arm64 FOLDER: for a tool that is slow but quick to build, and for clang-tidy.
configure_quick_arm64() {
  cmake -S . -B "$1" -G Ninja --log-level=WARNING --toolchain cmake/arm64.cmake -DCMAKE_SYSROOT="$arm64_root" \
    -DCMAKE_CXX_COMPILER_LAUNCHER=ccache -DCMAKE_EXPORT_COMPILE_COMMANDS=ON -DPOOLSTAT_WARNINGS_AS_ERRORS=ON \
    -DPOOLSTAT_QUICK_BUILD=ON -DBUILD_TESTING=ON -DPOOLSTAT_BUILD_SERVE=OFF -DPOOLSTAT_BUILD_DURABLE=OFF
}
