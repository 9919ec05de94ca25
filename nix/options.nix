# The options that the home-manager, NixOS and nix-darwin modules share.
{ lib, pkgs, ... }:
let
  inherit (lib)
    literalExpression
    mkEnableOption
    mkOption
    types
    ;

  mkTimerOption =
    key:
    mkOption {
      type = types.nullOr types.str;
      default = null;
      example = "10m";
      description = ''
        The manifest's `schedule.${key}`, for the scheduler. It is taken from {option}`settings`,
        and has to be repeated here only if {option}`manifestFile` sets it.
      '';
    };
in
{
  options.services.chronicle = {
    enable = mkEnableOption "chronicle, which syncs coding-agent history between machines";

    package = mkOption {
      type = types.package;
      default = pkgs.callPackage ./package.nix { };
      defaultText = literalExpression "pkgs.callPackage ./package.nix { }";
      description = "The chronicle package.";
    };

    settings = mkOption {
      type = types.attrsOf (pkgs.formats.json { }).type;
      default = { };
      example.remotes.origin.url = "git@github.com:me/sessions.git";
      description = ''
        The manifest, which is validated when the configuration is built. It enters the
        world-readable Nix store, so name keys and tokens by their paths, as strings.
      '';
    };

    manifestFile = mkOption {
      type = types.nullOr types.path;
      default = null;
      example = literalExpression "./chronicle.yaml";
      description = "A manifest to validate and install in place of {option}`settings`.";
    };

    timer = lib.genAttrs [ "interval" "timeout" ] mkTimerOption // {
      enable = mkOption {
        type = types.bool;
        default = true;
        description = "Whether to run chronicle at regular intervals.";
      };
    };

    extraPackages = mkOption {
      type = types.listOf types.package;
      default = [ ];
      example = literalExpression "[ pkgs.gh pkgs.libnotify ]";
      description = "Packages at the front of chronicle's `PATH`, for credential helpers and `on_failure`.";
    };

    environment = mkOption {
      type = types.attrsOf types.str;
      default = { };
      example.CLAUDE_CONFIG_DIR = "/home/me/.config/claude";
      description = "Variables for every run, taken literally. They enter the world-readable Nix store.";
    };

    sshAuthSock = mkOption {
      type = types.nullOr types.str;
      default = null;
      example = "$XDG_RUNTIME_DIR/ssh-agent";
      description = "The SSH agent's socket. A leading `~/` and variables are expanded at each run.";
    };

    watch.enable = mkEnableOption "`chronicle watch`, which syncs shortly after a session changes";

    hooks = {
      enable = mkEnableOption "the agents' hooks, which sync when a session ends";

      agents = mkOption {
        type = types.nullOr (
          types.listOf (
            types.enum (lib.attrNames (lib.filterAttrs (_: agent: agent ? hookFiles) (import ./agents.nix)))
          )
        );
        default = null;
        example = [
          "claude"
          "pi"
        ];
        description = "The agents that get a hook. `null` selects those whose home-manager module is enabled.";
      };

      trustInCodex = mkEnableOption "Codex's trust in the hook, through {option}`programs.codex.settings`";
    };

    mcp.enable = mkEnableOption "`chronicle mcp` in the agents, which lets them search the history";
  };
}
