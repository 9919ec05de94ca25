# `services.chronicle` for NixOS. It runs in the systemd user manager of `services.chronicle.user`.
{
  config,
  lib,
  pkgs,
  ...
}:
let
  cfg = config.services.chronicle;
  system = import ./system.nix {
    inherit config pkgs;
    systemName = "NixOS";
    name = cfg.user;
    inherit (config.users.users.${cfg.user}) home;
  };

  convertUnit = unit: {
    description = unit.Unit.Description;
    documentation = unit.Unit.Documentation or [ ];
    after = unit.Unit.After or [ ];
    wantedBy = unit.Install.WantedBy or [ ];
    # NixOS installs user units for all users.
    unitConfig.ConditionUser = cfg.user;
  };
in
{
  imports = [ ./options.nix ];

  options.services.chronicle = {
    user = lib.mkOption {
      type = lib.types.str;
      example = "alice";
      description = "The user whose history is synced.";
    };

    linger = lib.mkOption {
      type = lib.types.bool;
      default = true;
      description = "Whether to enable lingering, so that runs continue while the user is logged out.";
    };
  };

  config = lib.mkIf cfg.enable (
    lib.mkMerge [
      system.sharedConfig
      {
        users.users.${cfg.user}.linger = lib.mkIf cfg.linger true;

        systemd.user = {
          services = lib.mapAttrs (
            _: unit:
            convertUnit unit
            // {
              serviceConfig = unit.Service;
              restartIfChanged = unit.Unit.X-SwitchMethod or null != "keep-old";
            }
          ) system.service.systemd.services;
          timers = lib.mapAttrs (
            _: unit: convertUnit unit // { timerConfig = unit.Timer; }
          ) system.service.systemd.timers;
        };
      }
    ]
  );
}
