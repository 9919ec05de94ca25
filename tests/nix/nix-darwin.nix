# Evaluates a configuration with the real nix-darwin, and returns the generated files.
{ configuration, checkouts, ... }@arguments:
let
  pkgs = import ./with-lib.nix { inherit (arguments) pkgs checkouts; };
  inherit (pkgs) lib;

  inherit
    (import "${checkouts}/nix-darwin/eval-config.nix" {
      inherit lib;
      enableNixpkgsReleaseCheck = false;
      modules = [
        ../../nix/darwin.nix
        configuration
        {
          _module.args.pkgs = lib.mkForce pkgs;
          system = {
            primaryUser = lib.mkDefault "me";
            stateVersion = 6;
          };
          nix.enable = false;
          services.chronicle.enable = true;
        }
      ];
    })
    config
    ;
  failed = lib.filter (check: !check.assertion) config.assertions;
in
if failed != [ ] then
  throw (lib.concatLines (lib.catAttrs "message" failed))
else
  lib.mapAttrs (_: file: file.source) config.environment.userLaunchAgents
  // {
    "chronicle.yaml" = config.environment.etc."chronicle/chronicle.yaml".source;
    wrapper = "${lib.head config.users.users.me.packages}/bin/chronicle";
  }
