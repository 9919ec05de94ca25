#!/bin/bash
# with-user-systemd.sh HOME_DIR COMMAND...   (Linux with cgroup v2, root, systemd, iproute2)
# Runs COMMAND in HOME_DIR as the user `scratch`, beside a private `systemd --user`, with a bare
# environment and its own mounts, pids, cgroups and network (loopback only, where it may run sshd).
# HOME_DIR is chowned to that user, who needs access to it and to COMMAND. The manager writes to
# HOME_DIR/manager.log. All processes end when COMMAND exits, or after two minutes.
set -euo pipefail
uid=54321

if [ -z "${INSIDE_NAMESPACES:-}" ]; then
    group=$(findmnt -nt cgroup2 -o TARGET | head -1)$(sed -n 's/^0:://p' /proc/self/cgroup)/user-systemd-test.$$
    mkdir "$group"
    trap 'find "$group" -depth -type d -exec rmdir {} +' EXIT
    chown $uid "$group" "$group"/cgroup.{procs,subtree_control,threads}
    (
        echo $BASHPID >"$group/cgroup.procs"
        INSIDE_NAMESPACES=1 exec timeout -s KILL 120 \
            unshare --mount --pid --fork --kill-child --mount-proc --net --cgroup "$0" "$@"
    )
    exit
fi

home=$1
shift
PATH=$PATH:/usr/sbin:/sbin ip link set lo up
mount -t tmpfs -o mode=755 tmpfs /run
mount -t cgroup2 cgroup2 /sys/fs/cgroup
# systemd requires /run/systemd/system, and Debian's sshd requires /run/sshd.
mkdir -p /run/systemd/system /run/sshd
install -d -m700 -o $uid /run/user/$uid
printf '%s\n' 'root:x:0:0::/nonexistent:/bin/sh' "scratch:x:$uid:$uid::$home:/bin/sh" >/run/passwd
mount --bind /run/passwd /etc/passwd
chown -R $uid:$uid "$home"
cd "$home"
as=(setpriv --reuid "$uid" --regid "$uid" --clear-groups
    env -i HOME="$home" PATH=/usr/bin:/bin XDG_RUNTIME_DIR="/run/user/$uid")
"${as[@]}" /lib/systemd/systemd --user --log-target=console >manager.log 2>&1 &
for _ in $(seq 300); do
    [ -S /run/user/$uid/systemd/private ] && break
    sleep .1
done
"${as[@]}" "$@"
