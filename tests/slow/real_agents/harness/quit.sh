#!/bin/sh
# quit.sh claude|pi HOME hooks|watch|wait   (inside sandbox.sh)
# Sends a turn through the agent's TUI. With `hooks` it then quits the agent; with `watch` it leaves it open.
# Then creates HOME/began, and keeps the sandbox running until HOME/done exists.
# With `wait` it installs the hook with --wait, quits the agent, and exits as soon as the agent has.
set -eu
agent=$1 trigger=$3
export HOME="$2"
cd "$HOME"
wait_until() {
  for _ in $(seq 1200); do "$@" && return; sleep 0.05; done
  echo "timed out waiting for: $*"; tmux capture-pane -p; exit 1
}
pane_contains() { tmux capture-pane -p | grep -qi "$1"; }
type_text() { tmux send-keys -l "$1"; wait_until pane_contains "$1"; sleep 0.5; }
has_exited() { ! tmux has-session 2>/dev/null; }
has_reply() { grep -rqs '"role":"assistant"' .claude/projects .pi/agent/sessions; }

mkdir -p .claude .pi/agent
case $trigger in
  hooks) /mnt/chronicle hooks install ;;
  wait) /mnt/chronicle hooks install --wait ;;
  watch) /mnt/chronicle watch & ;;
esac
tmux new-session -d -x 120 -y 40 node /opt/harness/drive.mjs "$agent" --home "$HOME" --cwd "$HOME/app"
wait_until pane_contains sonnet
sleep 2
type_text turn:last
tmux send-keys Enter
wait_until has_reply
if [ "$trigger" != watch ]; then
  if [ "$agent" = claude ]; then type_text /exit; else type_text /quit; fi
  tmux send-keys Enter
fi
touch began
if [ "$trigger" = wait ]; then wait_until has_exited; else wait_until test -e "done"; fi
