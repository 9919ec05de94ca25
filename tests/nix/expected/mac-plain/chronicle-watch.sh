# bash
exec /nix/store/chronicle/bin/chronicle watch --quiet