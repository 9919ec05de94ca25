# Builds the files that register chronicle's hook and MCP server with the agents.
{
  pkgs,
  home,
  environment,
}:
let
  inherit (builtins) listToAttrs mapAttrs toJSON;
  inherit (import ./text.nix)
    formatHookCommand
    joinLines
    joinPath
    mapToList
    quote
    ;
  agents = import ./agents.nix;
  command = [
    environment.stableProgram
    "hook"
  ];

  buildDirectory =
    files:
    pkgs.runCommand "chronicle-plugin" { } (
      joinLines (
        mapToList files (
          name: text: "install -D -m 444 ${pkgs.writeText "chronicle-plugin-file" text} $out/${quote name}"
        )
      )
    );

  # Returns the source of each link in `directory`, by the link's absolute path.
  listLinks =
    agent: directory:
    let
      files = agent.hookFiles command;
    in
    if agent.isPlugin or false then
      { ${directory} = buildDirectory files; }
    else
      listToAttrs (
        mapToList files (
          name: text: {
            name = joinPath directory name;
            value = pkgs.writeText "chronicle-hook" text;
          }
        )
      );
in
rec {
  hooks = mapAttrs (_: agent: {
    links = listLinks agent (joinPath (environment.getDirectory agent) (agent.hookDirectory or null));
    fallbackLinks =
      if agent ? hookFallback then listLinks agent (joinPath home agent.hookFallback) else { };
  }) agents;

  codexHook = {
    type = "command";
    command = formatHookCommand command;
  };

  # The hash by which Codex records its trust in `codexHook`, as in `src/hooks/codex_trust.rs`.
  codexHookHash = "sha256:${
    builtins.hashString "sha256" (toJSON {
      event_name = "session_end";
      hooks = [
        (
          codexHook
          // {
            async = false;
            timeout = 1;
          }
        )
      ];
    })
  }";

  mcpServer = {
    command = environment.stableProgram;
    args = [ "mcp" ];
  };

  claudeMcpLinks."${environment.getDirectory agents.claude}/skills/chronicle-mcp" = buildDirectory {
    ".claude-plugin/plugin.json" = toJSON { name = "chronicle"; };
    ".mcp.json" = toJSON { mcpServers.chronicle = mcpServer; };
  };
}
