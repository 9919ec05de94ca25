# The configuration for `services.chronicle.mcp`.
{
  config,
  helpers,
  lib,
  service,
}:
let
  inherit (helpers) isAgentEnabled isModuleEnabled setOption;
  servers.chronicle = service.mcpServer;
  modules = [
    "claude-code"
    "codex"
    "mcp"
  ];

  isForClaude = isAgentEnabled "claude" && isModuleEnabled "claude-code";
  # Before 26.11, `mcpServers` wraps the package, and fails an assertion if there is none.
  needsClaudePlugin =
    isForClaude
    && config.programs.claude-code.package == null
    && lib.versionOlder config.home.version.release "26.11";
  canLinkPlugin = lib.all helpers.canLink (lib.attrNames service.claudeMcpLinks);
in
{
  warnings =
    lib.optional (!lib.any isModuleEnabled modules)
      "`services.chronicle.mcp` selects no agent. Enable one of these under `programs`: ${toString modules}."
    ++
      lib.optional (needsClaudePlugin && !canLinkPlugin)
        "`services.chronicle.mcp` skips claude, because its skills directory is linked as a whole. Link the directory with `recursive = true`.";

  home.file = lib.mkIf needsClaudePlugin (helpers.declareLinks canLinkPlugin service.claudeMcpLinks);

  programs = lib.mkMerge [
    (setOption "mcp" "servers" true servers)
    (setOption "claude-code" "mcpServers" (isForClaude && !needsClaudePlugin) servers)
    (setOption "codex" "settings" (isAgentEnabled "codex") { mcp_servers = servers; })
  ];
}
