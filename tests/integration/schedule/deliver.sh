#!/bin/sh
# deliver.sh DIRECTORY CONFIG_HOME SESSION   (inside with-user-systemd.sh)
# DIRECTORY holds chronicle, its manifest and Claude Code's directory. Only the timer sends SESSION.
set -eux
directory=$1 config=$2 session=$3

git init -q --bare remote.git
for key in host key; do ssh-keygen -q -t ed25519 -N '' -f $key; done
echo "nas $(cat host.pub)" >known_hosts
printf '%s\n' 'HostName 127.0.0.1' 'Port 2222' 'HostKeyAlias nas' "IdentityFile $HOME/key" \
    "UserKnownHostsFile $HOME/known_hosts" >ssh
/usr/sbin/sshd -f /dev/null -h "$HOME/host" -o ListenAddress=127.0.0.1:2222 -o PidFile=none \
    -o "AuthorizedKeysFile=$HOME/key.pub" -o StrictModes=no

run_chronicle() {
    SERVER=nas XDG_CONFIG_HOME=$config CLAUDE_CONFIG_DIR=$directory/claude \
        "$directory/chronicle" --manifest "$directory/manifest.yaml" "$@"
}
wait_for_message() {
    for _ in $(seq 40); do
        SERVER=nas HOME=$HOME/second-home "$directory/chronicle" run --quiet || true
        grep -rqs "$1" second-home/.claude && return
        sleep 1
    done
    systemctl --user status chronicle.service chronicle.timer
    false
}

run_chronicle schedule install
run_chronicle schedule install
XDG_RUNTIME_DIR=$(mktemp -d -p "$HOME") systemd-analyze verify --user --recursive-errors=no \
    "$config"/systemd/user/chronicle.service "$config"/systemd/user/chronicle.timer
wait_for_message hello
cat second-turn >>"$session"
wait_for_message again

sed -i 's/interval: 1s/interval: 1h/' "$directory/manifest.yaml"
run_chronicle schedule install
until run_chronicle schedule status | grep 'next run'; do sleep 1; done
run_chronicle schedule status
run_chronicle schedule uninstall
run_chronicle schedule status
[ -z "$(find .config "$config" -path '*systemd*' -name 'chronicle*')" ]
[ "$(systemctl --user is-active chronicle.timer)" != active ]
