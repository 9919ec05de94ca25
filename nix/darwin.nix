# `services.chronicle` for nix-darwin. It runs for `system.primaryUser`.
{
  config,
  lib,
  pkgs,
  ...
}:
let
  # nix-darwin itself rejects a user agent without a primary user, and explains how to set the user.
  name = toString config.system.primaryUser;
  declaredHome = config.users.users.${name}.home or null;
  system = import ./system.nix {
    inherit config pkgs name;
    systemName = "nix-darwin";
    home = if declaredHome == null then "/Users/${name}" else toString declaredHome;
  };
in
{
  imports = [ ./options.nix ];

  config = lib.mkIf config.services.chronicle.enable (
    system.sharedConfig
    // {
      # `command`, unlike `ProgramArguments`, waits for the store to be mounted.
      launchd.user.agents = lib.mapAttrs (_: agent: {
        inherit (agent) command;
        serviceConfig = agent.settings;
        managedBy = "services.chronicle.enable";
      }) system.service.launchd;
    }
  );
}
