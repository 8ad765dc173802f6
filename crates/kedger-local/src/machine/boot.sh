# A machine's first process: it shields the host's kernel settings, then becomes systemd.
set -eu
ln -s null /dev/kmsg

mount --bind /proc/sys /proc/sys
mount --bind /proc/sys/net /proc/sys/net
mount -o remount,bind,ro /proc/sys

mkdir /run/kedger-kernel
shadow() {
  [ -e "/proc/$1" ] || return 0
  echo "$2" > "/run/kedger-kernel/${1##*/}"
  mount --bind "/run/kedger-kernel/${1##*/}" "/proc/$1"
}
# The values that kubelet insists on.
shadow sys/vm/overcommit_memory 1
shadow sys/vm/panic_on_oom 0
shadow sys/kernel/panic 10
shadow sys/kernel/panic_on_oops 1
shadow sys/kernel/keys/root_maxkeys 1000000
shadow sys/kernel/keys/root_maxbytes 25000000
# The host's swap and boot are not this machine's.
shadow swaps "Filename Type Size Used Priority"
read -r boot_id < /proc/sys/kernel/random/uuid
shadow sys/kernel/random/boot_id "$boot_id"

mount --make-rshared /
for init in /usr/lib/systemd/systemd /lib/systemd/systemd; do
  [ -x "$init" ] && exec "$init"
done
echo "kedger: the machine root has no systemd" >&2
exit 1
