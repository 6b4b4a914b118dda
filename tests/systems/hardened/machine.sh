# shellcheck shell=bash disable=SC2154
# A small Debian machine with Debian's own kernel and systemd, under software emulation and with no network.

image_packages=systemd,kmod,curl,libcap2-bin,procps
machine=$cache/hardened-$(echo "$image_packages" | cksum | cut -d' ' -f1)

# Makes $machine/vmlinuz and $machine/root.img. The cloud kernel has NVMe and ext4 built in, so it needs no initramfs.
need_machine() {
  [[ -f $machine/root.img ]] && return
  echo "Making a Debian image in $machine"
  local kernel work private
  mkdir -p "$machine"
  start_private_apt this
  kernel=$(apt-cache "${private[@]}" depends linux-image-cloud-amd64 | awk '/Depends: linux-image/ { print $2; exit }')
  (cd "$work" && apt-get -qq "${private[@]}" download "$kernel" && dpkg-deb -x "$kernel"_*.deb kernel)
  cp "$work"/kernel/boot/vmlinuz-* "$machine/vmlinuz"

  as_root mmdebstrap --quiet --variant=essential --include="$image_packages" "$(debian_release)" "$work/root" "$(debian_mirror)"
  as_root cp -r "$work/kernel/lib/modules" "$work/root/usr/lib/"
  as_root chroot "$work/root" depmod "${kernel#linux-image-}"
  as_root chroot "$work/root" systemd-sysusers --inline "u user 1000 - /tmp /bin/bash" 2>/dev/null
  as_root chroot "$work/root" systemd-machine-id-setup 2>/dev/null
  truncate -s 1G "$machine/root.new"
  as_root /usr/sbin/mke2fs -q -t ext4 -d "$work/root" "$machine/root.new"
  mv "$machine/root.new" "$machine/root.img"
  as_root rm -r "$work"
}

# boot FOLDER LOG: boots with that folder as /usr/local, and starts its file `init`. The second serial port is printed,
# and the console goes to the log.
#
# With -icount the machine's clock counts its instructions while it is busy. Time limits inside it, such as a
# Lifecycle's, therefore hold however slow or loaded the host is.
boot() {
  local disk=$1.img
  truncate -s "$(($(du -sm "$1" | cut -f1) * 5 / 4 + 200))M" "$disk"
  /usr/sbin/mke2fs -q -t ext4 -O ^has_journal -d "$1" "$disk"
  local start='mount -t devtmpfs none /dev; mount /dev/nvme0n2 /usr/local; exec /usr/local/init'
  timeout --foreground 3h qemu-system-x86_64 -accel tcg -icount shift=0 -m 2G -nodefaults -nic none \
    -display none -no-reboot -serial "file:$2" -serial stdio -device nvme,serial=disks \
    -drive "if=none,id=root,format=raw,snapshot=on,file=$machine/root.img" -device nvme-ns,drive=root \
    -drive "if=none,id=local,format=raw,cache=unsafe,file=$disk" -device nvme-ns,drive=local \
    -kernel "$machine/vmlinuz" \
    -append "root=/dev/nvme0n1 rw rootwait console=ttyS0 quiet systemd.show_status=no panic=-1 mitigations=off cryptomgr.notests init=/bin/sh -- -c \"$start\"" </dev/null
}
