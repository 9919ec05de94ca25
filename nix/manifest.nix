# Builds the manifest and validates it with `program`, the wrapper.
{
  pkgs,
  cfg,
  user,
  program,
  schedule,
}:
let
  inherit (import ./text.nix) mapToList joinLines quote;

  # Only the variables that a scheduler sets, so that the build fails if the timer would fail.
  timerVariables = {
    HOME = user.home;
    USER = user.name;
    LOGNAME = user.name;
  }
  // (
    if pkgs.stdenv.hostPlatform.isDarwin then
      { TMPDIR = "/tmp"; }
    else
      { XDG_RUNTIME_DIR = "/run/user/1000"; }
  );
  timerEnvironment = "env -i ${
    toString (mapToList timerVariables (name: value: "${name}=${quote value}"))
  }";

  # The sandbox does not have the machine's host name, so no entry of `machines` applies. That entry may replace a value
  # with an unset variable, so such variables get a placeholder.
  definePlaceholders = ''
    if grep -qw machines $out; then
      while name=$({ run_chronicle validate --json || true; } |
        jq -er 'first(.problems[].message | capture("variable `(?<name>\\w+)` is not set").name)') &&
        [[ " ''${placeholders[*]}" != *" $name="* ]]; do
        echo "Assuming that this machine's entry in machines replaces the unset variable $name." >&2
        placeholders+=("$name=/placeholder/$name")
      done
    fi
  '';

  # Nix cannot parse YAML, so the timer uses the default. The build fails if `manifestFile` differs.
  checkTimerValue =
    key: assumed:
    if cfg.manifestFile == null || cfg.timer.${key} != null || !cfg.timer.enable then
      ""
    else
      ''
        declared=$(run_chronicle config --json | jq -r .schedule.${key})
        if [ "$declared" != ${quote assumed} ]; then
          echo "The manifestFile sets schedule.${key}. Repeat it: services.chronicle.timer.${key} = \"$declared\";" >&2
          exit 1
        fi
      '';
in
rec {
  manifest = pkgs.runCommand "chronicle.yaml" { nativeBuildInputs = [ pkgs.jq ]; } ''
    ${
      if cfg.manifestFile == null then
        "printf %s ${quote (builtins.toJSON cfg.settings)} | jq . >$out"
      else
        "cat ${quote cfg.manifestFile} >$out"
    }
    placeholders=()
    run_chronicle() { ${timerEnvironment} "''${placeholders[@]}" ${program} "$@" --manifest $out; }
    ${if cfg.settings.machine or null == null then definePlaceholders else ""}
    run_chronicle validate --quiet
    ${joinLines (mapToList schedule.durations checkTimerValue)}
  '';

  # Validates the manifest without placeholders, on the machine itself.
  validateCommand = "${timerEnvironment} ${program} validate --quiet --manifest ${manifest}";
}
