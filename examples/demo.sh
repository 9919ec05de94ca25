#!/bin/sh
# Syncs the sample history between two scratch homes through a local remote, and checks the result.
# Builds chronicle, unless $CHRONICLE names one. Your own home is neither read nor written.
set -eu

examples=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd)

fail() {
    echo "demo: $*" >&2
    exit 1
}

need() {
    command -v "$1" >/dev/null || fail "cannot find $1; $2"
}

need git "install git"
if [ -z "${CHRONICLE:-}" ]; then
    need cargo "install Rust, or set CHRONICLE to a built chronicle"
    need cc "install a C compiler"
    built=$(cargo build --locked --manifest-path "$examples/../Cargo.toml" --message-format=json-render-diagnostics)
    CHRONICLE=$(printf '%s\n' "$built" | sed -n 's/.*"executable":"\([^"]*\)".*/\1/p')
fi
need "$CHRONICLE" "CHRONICLE names the program to run"

# Not under $TMPDIR, which may hold characters that sed or JSON would need escaped.
scratch=$(mktemp -d "$(cd /tmp && pwd -P)/chronicle-XXXXXX")
trap 'rm -rf "$scratch"' EXIT
trap 'exit 130' HUP INT TERM
laptop=$scratch/Users/alice
desktop=$scratch/home/bob
remote=$scratch/sessions.git

# at HOME COMMAND...: no variable of yours gets through, so none can lead to your own files.
at() {
    home=$1
    shift
    env -i HOME="$home" PATH="$PATH" "$@"
}

# rehome FROM TO: replaces a home in the text on stdin, also as the agents spell it in directory names.
rehome() {
    LC_ALL=C sed -e "s|$1|$2|g" -e "s|$(echo "$1" | tr / -)|$(echo "$2" | tr / -)|g"
}

step() {
    printf '\n== %s\n' "$*"
}

check_that_both_agree() {
    find "$desktop/.claude" "$desktop/.pi" -type f >"$scratch/received"
    [ "$(wc -l <"$scratch/received")" -eq "$(wc -l <"$scratch/sample")" ] ||
        fail "the desktop has more or fewer files than the laptop"
    while read -r file; do
        original=$(echo "$file" | rehome "$desktop" "$laptop")
        rehome "$desktop" "$laptop" <"$file" | cmp - "$original" || fail "$file differs in more than its paths"
    done <"$scratch/received"
}

step "Alice's laptop has three sessions; her desktop, where she is bob, has none"
find "$examples/history/claude" "$examples/history/pi" -type f >"$scratch/sample"
while read -r file; do
    place=$(echo "${file#"$examples/history/"}" | sed 's|^pi/|pi/agent/|' | rehome /Users/alice "$laptop")
    mkdir -p "$(dirname "$laptop/.$place")"
    rehome /Users/alice "$laptop" <"$file" >"$laptop/.$place"
done <"$scratch/sample"
at "$scratch" git init --quiet --bare --object-format=sha1 --initial-branch=main "$remote"
for machine in "laptop:$laptop" "desktop:$desktop"; do
    mkdir -p "${machine#*:}/.config/chronicle"
    cat >"${machine#*:}/.config/chronicle/chronicle.yaml" <<END
machine: ${machine%%:*}
remotes:
  origin:
    url: $remote
END
    echo "$machine" | sed 's/:/: /'
done

step "laptop: chronicle run"
at "$laptop" "$CHRONICLE" run
step "desktop: chronicle run"
at "$desktop" "$CHRONICLE" run
step "desktop: chronicle list"
at "$desktop" "$CHRONICLE" list
check_that_both_agree

step "The project's memory names each machine's own path"
echo "laptop:  $(cat "$laptop"/.claude/projects/*/memory/layout.md)"
echo "desktop: $(cat "$desktop"/.claude/projects/*/memory/layout.md)"
session=$(find "$desktop/.pi" -name '*.jsonl')
for file in "$session" "$desktop"/.claude/projects/*/memory/layout.md; do
    grep -qF "$desktop/dev/my_app.v2" "$file" || fail "$file does not name the desktop's project"
done

step "She goes on with the Pi session on the desktop, and the turn reaches the laptop"
parent=$(sed -n '$s/^{"type":"[a-z_]*","id":"\([^"]*\)".*/\1/p' "$session")
cat >>"$session" <<END
{"type":"message","id":"0000d3a0","parentId":"$parent","timestamp":"2027-01-03T09:00:00.000Z","message":{"role":"user","content":[{"type":"text","text":"Now tidy $desktop/dev/my_app.v2/notes.txt"}]}}
END
at "$desktop" "$CHRONICLE" run --quiet
at "$laptop" "$CHRONICLE" run --quiet
echo "desktop: $(grep -o 'Now tidy [^"]*' "$session")"
echo "laptop:  $(grep -rho 'Now tidy [^"]*' "$laptop/.pi")"
check_that_both_agree

settled=$(at "$scratch" git -C "$remote" rev-parse main)
at "$desktop" "$CHRONICLE" run --quiet
at "$laptop" "$CHRONICLE" run --quiet
[ "$(at "$scratch" git -C "$remote" rev-parse main)" = "$settled" ] || fail "a run without news made a commit"

step "Both homes hold the same bytes apart from their paths, and further runs commit nothing"
