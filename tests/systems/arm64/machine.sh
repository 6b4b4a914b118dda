# shellcheck shell=bash disable=SC2154
# A virtual machine with Debian's kernel for arm64, which runs one script and ends. It has no disk and no network.
# qemu's other mode, which runs a single program, is of no use here: it has no ptrace.

guest_root=$cache/arm64-guest
kernel_root=$cache/arm64-kernel

need_arm64_machine() {
  need_packages qemu-system-arm cpio
  unpack_arm64 "$guest_root" binutils busybox libstdc++6 libdw1 libunwind8 libfmt9 libdeflate0 libsqlite3-0
  unpack_arm64 "$kernel_root" linux-image-cloud-arm64
}

# boot PROCESSOR SECONDS SCRIPT PATH...: runs the script in this folder, with these files and folders at the paths that
# they have here. It fails unless the script ends with status 0 within so many seconds.
boot() {
  local work kernels=("$kernel_root"/boot/vmlinuz-*) status=0
  work=$(mktemp -d)
  mkdir -p "$work/root"/{dev,proc,sys,tmp,modules}
  cp tests/systems/arm64/init "$work/root/init"
  printf 'cd %q\n%s\n' "$PWD" "$3" >"$work/root/script"
  find "$kernel_root" -regex '.*/\(unix\|inet\|tcp\)_diag\.ko.*' -exec cp -t "$work/root/modules" {} +
  find "${@:4}" -type f \( -name '*.dwo' -o ! -path '*/CMakeFiles/*' \) -print0 | xargs -0 realpath -zs |
    xargs -0 cp --parents -t "$work/root"
  {
    (cd "$guest_root" && find bin lib usr/bin usr/lib -name gconv -prune -o -print | (echo usr && cat) | cpio --quiet -o -H newc)
    (cd "$work/root" && find . | cpio --quiet -o -H newc -R 0:0)
  } >"$work/initramfs"
  timeout --foreground "$2" qemu-system-aarch64 -machine virt -cpu "$1" -smp 2 -m 3G -nic none -no-reboot \
    -display none -monitor none -serial stdio -kernel "${kernels[0]}" -initrd "$work/initramfs" \
    -append 'console=ttyAMA0 quiet loglevel=1 panic=-1 mitigations=off' </dev/null |
    sed --unbuffered 's/\r$//' | tee "$work/output"
  grep -qx 'The script ended with status 0.' "$work/output" || status=1
  rm -r "$work"
  return "$status"
}
