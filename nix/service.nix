# Builds the files and units of `services.chronicle`. This file and its imports use only builtins and
# three builders, so that they can be tested without nixpkgs.
#
# user: { name, home, profile, manifest, xdg, sessionVariables, sessionPath }, where `manifest` is the path at which the
# module links the manifest.
{
  pkgs,
  cfg,
  user,
}:
let
  environment = import ./environment.nix { inherit pkgs cfg user; };
  schedule = import ./schedule.nix cfg;
  unwrapped = "${cfg.package}/bin/chronicle";

  # The timer, the watcher, the hooks and the shell all run this script.
  script = pkgs.writeShellScript "chronicle-wrapper" ''
    ${environment.script}
    exec ${unwrapped} "$@"
  '';
  wrapper = pkgs.runCommand "chronicle" { } ''
    mkdir -p $out/bin
    ln -s ${script} $out/bin/chronicle
    # A cross build has no manual pages and no completions.
    if [ -d ${cfg.package}/share ]; then ln -s ${cfg.package}/share $out/share; fi
  '';
  program = "${wrapper}/bin/chronicle";
in
{
  inherit wrapper;

  errors =
    import ./validation.nix cfg.settings
    ++ schedule.errors
    ++ environment.errors
    ++ (
      if cfg.manifestFile != null && cfg.settings != { } then
        [ "`services.chronicle` has both `settings` and `manifestFile`. Keep one." ]
      else
        [ ]
    );
}
// import ./manifest.nix {
  inherit
    pkgs
    cfg
    user
    program
    schedule
    ;
}
// import ./agent-files.nix {
  inherit pkgs environment;
  inherit (user) home;
}
// import ./units.nix {
  inherit pkgs program;
  inherit (user) home;
  inherit (schedule.seconds) interval timeout;
  timer = cfg.timer.enable;
  watch = cfg.watch.enable;
}
