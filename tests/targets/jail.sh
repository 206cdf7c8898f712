#!/bin/sh
# Usage: jail.sh pivot|chroot ROOT SHARED COMMAND...
#
# Runs a command in a read-only root that has only /usr and the folder SHARED: no /proc, /dev or
# /tmp to write to. It needs a mount namespace of its own.
set -eu
how=$1 root=$2 shared=$3
shift 3

mount -t tmpfs jail "$root"
for folder in /usr "$shared"; do
    mkdir -p "$root$folder"
    mount --rbind "$folder" "$root$folder"
    mount -o remount,bind,ro "$root$folder"
done
for name in bin lib lib64 sbin; do
    ln -s "usr/$name" "$root/$name"
done
mkdir "$root/old"
mount -o remount,bind,ro "$root"

if [ "$how" = chroot ]; then
    exec /usr/sbin/chroot "$root" "$@"
fi
cd "$root"
/usr/sbin/pivot_root . old
# umount needs /proc, so the old root is covered instead.
mount -n -c -t tmpfs -o ro nothing /old
cd /
exec "$@"
