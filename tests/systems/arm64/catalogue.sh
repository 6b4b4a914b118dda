# shellcheck shell=sh
# Runs in the virtual machine. Usage: catalogue.sh BUILD_FOLDER NAME...
# A name is that of a sample, or "capture" for the tests of capture.
build=$1
shift
: >/tmp/results

# check NAME COMMAND...
check() {
  label=$1
  shift
  if timeout 400 "$@" >/tmp/output 2>&1 </dev/null; then
    echo "ok    arm64: $label" | tee -a /tmp/results
  else
    echo "FAIL  arm64: $label" | tee -a /tmp/results
    head -n 150 /tmp/output
  fi
}

for name in "$@"; do
  if [ "$name" = capture ]; then
    # Those with hundreds of looks would take an hour here.
    "$build/tests/capture_test" --list-test-names-only '~[.]' '~*0 looks*' '~*between large writes*' '~*killed at any moment*' |
      while read -r test; do check "$test" "$build/tests/capture_test" "$(echo "$test" | sed 's/,/\\,/g')"; done
  else
    check "$name" env POOLSTAT_SYSTEM=arm64 POOLSTAT_SAMPLES_DIR="$PWD/$build/samples/hangs" \
      POOLSTAT_SAMPLE="samples/hangs/$name.cpp" "$build/tests/libcs_test" '[libc-sample]'
  fi
done
echo "$(grep -c ^ok /tmp/results) of $(wc -l </tmp/results) passed."
grep -q ^ok /tmp/results && ! grep -q ^FAIL /tmp/results
