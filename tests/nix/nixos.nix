# Evaluates a configuration with the real module system and a stub of the NixOS options, and returns the generated files.
{ home, configuration, ... }@arguments:
let
  pkgs = import ./with-lib.nix { inherit (arguments) pkgs checkouts; };
  inherit (pkgs) lib;
  inherit (lib) types;

  declare = lib.mapAttrs (_: type: lib.mkOption { inherit type; });
  attrsOfOptions = options: types.attrsOf (types.submodule { options = declare options; });
  unitOptions = {
    description = types.str;
    documentation = types.listOf types.str;
    after = types.listOf types.str;
    wantedBy = types.listOf types.str;
    unitConfig = types.attrs;
  };
  stubOptions = {
    environment = declare { etc = attrsOfOptions { source = types.path; }; };
    users = declare {
      users = attrsOfOptions {
        home = types.str;
        linger = types.bool;
        packages = types.listOf types.package;
      };
    };
    systemd.user = declare {
      timers = attrsOfOptions (unitOptions // { timerConfig = types.attrs; });
      services = attrsOfOptions (
        unitOptions
        // {
          serviceConfig = types.attrs;
          restartIfChanged = types.bool;
        }
      );
    };
  };

  inherit
    (lib.evalModules {
      specialArgs = { inherit pkgs; };
      modules = [
        ./nixpkgs/nixos/modules/misc/assertions.nix
        ../../nix/nixos.nix
        configuration
        {
          options = stubOptions;
          config = {
            users.users.me = { inherit home; };
            services.chronicle = {
              enable = true;
              user = "me";
            };
          };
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
  {
    "chronicle.yaml" = config.environment.etc."chronicle/chronicle.yaml".source;
    wrapper = "${lib.head config.users.users.me.packages}/bin/chronicle";
    "units.json" = pkgs.runCommand "units.json" {
      json = builtins.toJSON (config.systemd.user // { inherit (config.users.users.me) linger; });
    } ''jq . <<<"$json" >$out'';
  }
