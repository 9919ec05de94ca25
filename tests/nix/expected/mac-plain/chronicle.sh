# bash
/nix/store/coreutils/bin/sleep $((RANDOM % 16))
/nix/store/coreutils/bin/timeout --kill-after=90 9180 /nix/store/chronicle/bin/chronicle run --quiet --trigger timer
status=$?
exit $((status == 3 || status == 75 ? 0 : status))
