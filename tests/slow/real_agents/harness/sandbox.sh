#!/bin/sh
# sandbox.sh ROOT COMMAND...   (Linux, root, iproute2)
# Runs COMMAND on a "machine" with its own network (loopback only), mounts and pids, and an empty environment.
# ROOT is a plain directory that becomes /, so /Users/alice inside is ROOT/Users/alice outside. It also sees:
#   /opt/agents    $AGENTS, read-only, as .ci/install-agents fills it
#   /opt/harness   this directory, read-only
#   /mnt           $SHARED, which several sandboxes can share
set -eu
: "${AGENTS:?set AGENTS}" "${SHARED:?set SHARED}"
mkdir -p "$1"; root=$(realpath "$1"); shift
here=$(dirname "$(realpath "$0")")
cd "$root"
mkdir -p usr etc dev proc tmp mnt opt/agents opt/harness
for d in bin lib lib64 sbin; do [ -L $d ] || ln -s usr/$d $d; done
echo 'root:x:0:0::/nonexistent:/bin/bash' > etc/passwd
# shellcheck disable=SC2016 # The inner shell expands these.
exec unshare -n -m -p -f --kill-child sh -ec '
  here=$1; shift
  ip link set lo up
  mount -o bind,ro /usr usr; mount --rbind /dev dev; mount -t proc proc proc
  mount -o bind,ro "$AGENTS" opt/agents; mount -o bind,ro "$here" opt/harness; mount -o bind "$SHARED" mnt
  exec chroot . env -i LANG=C.UTF-8 TERM=xterm-256color PATH=/opt/agents/node22/bin:/usr/local/bin:/usr/bin:/bin \
    CLAUDE_BIN=/opt/agents/cc/node_modules/@anthropic-ai/claude-code-linux-x64/claude \
    PI_BIN=/opt/agents/pi/node_modules/.bin/pi "$@"' sh "$here" "$@"
