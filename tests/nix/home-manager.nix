# Returns the files that the real home-manager generates from a configuration.
arguments:
let
  inherit (import ./evaluate-home.nix arguments) config pkgs;
  inherit (pkgs) lib;

  sources = lib.mapAttrs (_: file: file.source) (
    lib.filterAttrs (_: file: file.enable) config.home.file
  );
  isOwnFile = path: lib.match ".*/chronicle[^/]*[.](yaml|service|timer)" path != null;
  wrapper = lib.findSingle (
    package: package.name or "" == "chronicle"
  ) null null config.home.packages;
  generation = pkgs.runCommand "generation" { } "mkdir $out\n${config.home.extraBuilderCommands}";
  writeJson = value: pkgs.writeText "value.json" (builtins.toJSON value);
in
lib.mapAttrs' (path: lib.nameValuePair (baseNameOf path)) (
  lib.filterAttrs (path: _: isOwnFile path && !lib.hasInfix ".wants/" path) sources
)
// import ./hook-files.nix sources
// lib.mapAttrs' (
  _: agent:
  lib.nameValuePair "${agent.config.Label}.plist" "${generation}/LaunchAgents/${agent.config.Label}.plist"
) (lib.filterAttrs (name: _: lib.hasInfix "chronicle" name) config.launchd.agents)
// lib.optionalAttrs config.programs.codex.enable {
  "codex.json" = writeJson { inherit (config.programs.codex) hooks settings; };
}
// lib.optionalAttrs config.services.chronicle.mcp.enable {
  "mcp.json" = writeJson [
    config.programs.claude-code.mcpServers.chronicle
    config.programs.codex.settings.mcp_servers.chronicle
    config.programs.mcp.servers.chronicle
  ];
}
// {
  wrapper = "${wrapper}/bin/chronicle";
}
