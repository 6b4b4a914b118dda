# shellcheck shell=bash disable=SC2154

# build_for_systems TARGET...: builds these in the folder that ./dev test uses. Source scripts/packages.sh first.
build_for_systems() {
  need_packages "${build_packages[@]}" "${test_libraries[@]}"
  if [[ ! -f build/CMakeCache.txt ]]; then
    cmake -S . -B build -G Ninja --log-level=WARNING -DCMAKE_CXX_COMPILER_LAUNCHER=ccache
  elif ! grep -q '^BUILD_TESTING:BOOL=ON' build/CMakeCache.txt; then
    cmake -S . -B build --log-level=WARNING -DBUILD_TESTING=ON
  fi
  cmake --build build --parallel "$(nproc)" --target "$@"
}
