#!/bin/sh
# Prints a session's transcript from a chronicle repository, without chronicle.
# usage: [BRANCH=main] recover.sh REPOSITORY SESSION_ID [PRIVATE_KEY]
set -eu
export LC_ALL=C GIT_DIR="${1:?name a bare repository}" ID="${2:?name a session}"
branch=${BRANCH:-main}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

decrypt() { cat; }
if git cat-file -e "$branch:keys.age" 2>/dev/null; then
    git cat-file blob "$branch:keys.age" | age --decrypt -i "${3:?name your private key}" >"$scratch/keys"
    decrypt() { age --decrypt -i "$scratch/keys"; }
fi
segment() { git cat-file blob "$1" | decrypt | zstd --decompress --quiet; }

# A segment is a header, a line of marks, and then a line of the transcript for each mark.
git ls-tree -r "$branch" | awk '$4 ~ /\.zst(\.age)?$/ { print $3 }' | while read -r blob; do
    printf '%s %s\n' "$blob" "$(segment "$blob" 2>/dev/null | head -n 1)"
done >"$scratch/all"
grep -F '{id}.jsonl","kind":' "$scratch/all" >"$scratch/headers" || true
family=$(grep -F "\"session\":\"$ID\"" "$scratch/headers" | grep -o -m 1 '"family":"[^"]*"') ||
    { echo "recover: there is no session $ID" >&2; exit 1; }

# Images are segments of their own, which a marker names by the id of their unencrypted blob.
grep -F "$family" "$scratch/all" | grep -F '#lifted-' | while read -r blob _; do
    segment "$blob" | tail -n +3 >"$scratch/$(git cat-file blob "$blob" | decrypt | git hash-object --stdin)"
done

# An even mark continues the one before it. An odd one is bookkeeping, which stays at its position.
grep -F "$family" "$scratch/headers" | while read -r blob _; do segment "$blob" | awk 1; done | awk -v scratch="$scratch" '
    function field(key) { match($0, "\"" key "\":\"[^\"]*"); return substr($0, RSTART + length(key) + 4, RLENGTH - length(key) - 4) }
    function swap(text, marker, value,    at, done) {
        while ((at = index(text, marker))) { done = done substr(text, 1, at - 1) value; text = substr(text, at + length(marker)) }
        return done text
    }
    function emit(text,    file, run) {
        while (match(text, /[{][{]SYNC_LIFTED:[0-9a-f]+[}][}]/)) {
            getline run <(file = scratch "/" substr(text, RSTART + 14, 40)); close(file)
            text = substr(text, 1, RSTART - 1) run substr(text, RSTART + RLENGTH)
        }
        text = swap(text, "{{SYNC_DIR}}", "{{SYNC_SESSIONS}}/{{SYNC_FOLDER}}")
        text = swap(text, "{{SYNC_SESSIONS}}", home (kind == "pi" ? "/.pi/agent/sessions" : "/.claude/projects"))
        text = swap(swap(text, "{{SYNC_FOLDER}}", folder(project) (kind == "pi" ? "--" : "")), "{{SYNC_HOME:folder}}", folder(home))
        gsub(/[{][{]SYNC_HOME[A-Za-z_:]*[}][}]/, "{{SYNC_HOME}}", text)
        print swap(swap(swap(text, "{{SYNC_HOME}}", home), "{{SYNC_SESSION}}", ENVIRON["ID"]), "{{SYNC_LITERAL}}", "{{SYNC_")
    }
    function folder(path) { gsub(kind == "pi" ? "[/:]" : "[^A-Za-z0-9]", "-", path); return (kind == "pi" ? "-" : "") path }
    BEGIN { home = ENVIRON["HOME"]; tip = "0000000000000000" }
    !left {
        kind = field("kind"); at = field("mark")
        match($0, /"line":[0-9]+/); depth = substr($0, RSTART + 7, RLENGTH - 7) + 0
        rank = match($0, /"skipped":[0-9]+/) ? substr($0, RSTART + 10, RLENGTH - 10) + 0 : 0
        if (/"project":/) project = swap(field("project"), "~", home)
        getline; left = count = split($0, marks); next
    }
    {
        mark = "" marks[count - --left]
        if (mark ~ /[02468ace]$/) {
            text[mark] = $0; parent[mark] = at; at = mark; rank = 0
            if (++depth > deepest) { deepest = depth; tip = mark }
        } else {
            if (!(mark in text)) { text[mark] = $0; aside[at, rank] = aside[at, rank] " " mark }
            if (++rank > asides[at]) asides[at] = rank
        }
    }
    END {
        for (at = tip; at in parent; at = parent[at]) path[++length_] = at
        for (path[++length_] = at; length_; length_--) {
            at = path[length_]
            if (at in parent) emit(text[at])
            for (rank = 0; rank < asides[at]; rank++)
                for (n = split(aside[at, rank], marks); n; n--) emit(text[marks[n]])
        }
    }'
