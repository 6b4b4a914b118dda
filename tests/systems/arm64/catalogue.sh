# shellcheck shell=sh
# Runs in the virtual machine. Usage: catalogue.sh BUILD_FOLDER NAME...
# A name is that of a sample, or "capture" for the tests of capture.
build=$1 failures=0
shift

run_one() {
  if [ "$1" = capture ]; then
    # Those with hundreds of looks would take an hour here.
    "$build/tests/capture_test" '~500 looks*' '~*between large writes*' '~*killed at any moment'
  else
    POOLSTAT_ONE_LOOK=1 POOLSTAT_SAMPLE=samples/hangs/$1.cpp "$build/tests/catalogue_test" '[sample]'
  fi
}

for name in "$@"; do
  if run_one "$name" >/tmp/output 2>&1; then
    echo "ok    arm64: $name"
  else
    echo "FAIL  arm64: $name" && cat /tmp/output
    failures=$((failures + 1))
  fi
done
echo "$((${#} - failures)) of ${#} passed."
[ "$failures" = 0 ]
