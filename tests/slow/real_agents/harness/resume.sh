#!/bin/bash
# resume.sh ID [DIRECTORY]   (inside more.sh)
# Sends `turn:resumed` to the agent that `chronicle resume ID` starts, with --here in DIRECTORY if given.
# Otherwise chronicle runs in $START_DIRECTORY, or in /.
set -eu
mkdir -p ~/bin
for agent in claude pi; do
    cat >~/bin/$agent <<EOF
#!/bin/sh
CLAUDE_BIN=$CLAUDE_BIN PI_BIN=$PI_BIN exec node /opt/harness/drive.mjs $agent --home ~ --cwd "\$PWD" --log ~/model.log --prompt turn:resumed -- "\$@"
EOF
    chmod +x ~/bin/$agent
done
PATH=~/bin:$PATH
cd "${2:-${START_DIRECTORY:-/}}"
set -- chronicle resume "$1" ${2:+--here}
"$@" --print | grep -q '&& codex' || exec "$@"

# Codex has no option that makes `codex resume` run one turn and exit.
wait_until() {
    for _ in $(seq 600); do "$@" && return; sleep 0.1; done
    echo "timed out waiting for: $*"; tmux capture-pane -p; exit 1
}
pane_contains() { tmux capture-pane -p | grep -q "$1"; }
tmux new-session -d -x 120 -y 40 "$@"
wait_until pane_contains "Finished in"
sleep 1
tmux send-keys -l turn:resumed
wait_until pane_contains turn:resumed
sleep 0.5
tmux send-keys Enter
wait_until pane_contains "Done: turn:resumed"
sleep 0.5
