# `services.chronicle` for home-manager, on Linux and macOS.
{
  config,
  lib,
  options,
  pkgs,
  ...
}:
let
  inherit (lib) mkIf;
  inherit (pkgs.stdenv.hostPlatform) isDarwin;
  cfg = config.services.chronicle;
  manifestPath = "${config.xdg.configHome}/chronicle/chronicle.yaml";

  service = import ./service.nix {
    inherit pkgs cfg;
    user = {
      name = config.home.username;
      home = config.home.homeDirectory;
      profile = config.home.profileDirectory;
      manifest = manifestPath;
      xdg = {
        XDG_CACHE_HOME = config.xdg.cacheHome;
        XDG_CONFIG_HOME = config.xdg.configHome;
        XDG_DATA_HOME = config.xdg.dataHome;
        XDG_STATE_HOME = config.xdg.stateHome;
      };
      # The agents' own modules set these variables when a directory is relocated.
      inherit (config.home) sessionVariables sessionPath;
    };
  };
  helpers = import ./home-manager/helpers.nix { inherit config lib options; };
  importPart =
    file:
    import file {
      inherit
        config
        helpers
        lib
        service
        ;
    };

  core = {
    assertions =
      map (message: {
        assertion = false;
        inherit message;
      }) service.errors
      ++ lib.optional (cfg.timer.enable || cfg.watch.enable) {
        assertion = if isDarwin then config.launchd.enable else config.systemd.user.enable;
        message = "`services.chronicle` needs `${
          if isDarwin then "launchd" else "systemd.user"
        }.enable`, or `services.chronicle.timer.enable = false`.";
      };

    home = {
      packages = [ service.wrapper ];
      activation = {
        chronicleValidate = lib.hm.dag.entryBefore [ "writeBoundary" ] service.validateCommand;
        chronicleCollisions = helpers.explainCollisions (
          {
            ${manifestPath} =
              "Copy its settings, above all `exclude`, into `services.chronicle.settings`, or name a copy in `services.chronicle.manifestFile`. Then remove it.";
          }
          // lib.optionalAttrs (!isDarwin && cfg.timer.enable) {
            "${config.xdg.configHome}/systemd/user/chronicle.timer" = "Run `chronicle schedule uninstall`.";
          }
        );
      };
    };

    xdg.configFile."chronicle/chronicle.yaml".source = service.manifest;

    systemd.user = mkIf (!isDarwin) service.systemd;

    launchd.agents = mkIf isDarwin (
      lib.mapAttrs (_: agent: {
        enable = true;
        config = agent.settings // {
          ProgramArguments = [ agent.command ];
        };
      }) service.launchd
    );
  };
in
{
  imports = [ ./options.nix ];

  config = mkIf cfg.enable (
    lib.mkMerge [
      core
      (mkIf cfg.hooks.enable (importPart ./home-manager/hooks.nix))
      (mkIf cfg.mcp.enable (importPart ./home-manager/mcp.nix))
    ]
  );
}
