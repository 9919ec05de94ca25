# The service of the user `name`, and the configuration that the NixOS and nix-darwin modules share.
{
  config,
  pkgs,
  systemName,
  name,
  home,
}:
let
  cfg = config.services.chronicle;
in
rec {
  service = import ./service.nix {
    inherit pkgs cfg;
    user = {
      inherit name home;
      profile = "/etc/profiles/per-user/${name}";
      manifest = "/etc/chronicle/chronicle.yaml";
      xdg = {
        XDG_CACHE_HOME = "${home}/.cache";
        XDG_CONFIG_HOME = "${home}/.config";
        XDG_DATA_HOME = "${home}/.local/share";
        XDG_STATE_HOME = "${home}/.local/state";
      };
      sessionVariables = { };
      sessionPath = [ ];
    };
  };

  sharedConfig = {
    assertions =
      map (message: {
        assertion = false;
        inherit message;
      }) service.errors
      ++ [
        {
          assertion = !cfg.hooks.enable;
          message = "`services.chronicle.hooks` needs the home-manager module, since ${systemName} does not manage the agents' files. Use that, or run `chronicle hooks install`.";
        }
        {
          assertion = !cfg.mcp.enable;
          message = "`services.chronicle.mcp` needs the home-manager module, since ${systemName} does not manage the agents' files.";
        }
        {
          assertion = !config.home-manager.users.${name}.services.chronicle.enable or false;
          message = "`services.chronicle` is enabled in both ${systemName} and home-manager, which would schedule it twice. Keep one.";
        }
      ];

    environment.etc."chronicle/chronicle.yaml".source = service.manifest;

    # The wrapper contains one user's directories, so it is not a system package.
    users.users.${name}.packages = [ service.wrapper ];
  };
}
