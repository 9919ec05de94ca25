# The agents, by their names in the manifest. `src/hooks/agents.rs` has the same paths, so that `doctor` finds the hooks.
#
# variables      The variables that relocate its history. The first overrides `directory`, which is relative to the home.
#                If `configDirectory` is set, the agent's directory is that subdirectory of XDG_CONFIG_HOME.
# module         Its home-manager module, under `programs`.
# hookFiles      The text of each file that installs a hook which runs `command`, a list of arguments.
# hookDirectory  The directory of those files, relative to the agent's directory.
# isPlugin       Whether `hookDirectory` is linked as a whole.
# hookFallback   A replacement for `hookDirectory`, relative to the home.
let
  inherit (builtins) toJSON;
  inherit (import ./text.nix) formatHookCommand;
  formatHooks =
    command:
    toJSON {
      hooks.SessionEnd = [
        {
          hooks = [
            {
              type = "command";
              command = formatHookCommand command;
            }
          ];
        }
      ];
    };
  formatPluginManifest =
    name:
    toJSON {
      inherit name;
      version = "1.0.0";
    };
  substituteCommand =
    command: file:
    builtins.replaceStrings [ "@command@" ] [ (toJSON command) ] (builtins.readFile file);
in
{
  claude = {
    variables = [
      "CLAUDE_CONFIG_DIR"
      "CLAUDE_CODE_PROJECT_DIR_NAME"
    ];
    directory = ".claude";
    module = "claude-code";
    hookDirectory = "skills/chronicle-hooks";
    isPlugin = true;
    hookFiles = command: {
      ".claude-plugin/plugin.json" = formatPluginManifest "chronicle-hooks";
      "hooks/hooks.json" = formatHooks command;
    };
  };

  codex = {
    variables = [
      "CODEX_HOME"
      "CODEX_SQLITE_HOME"
    ];
    directory = ".codex";
    module = "codex";
    hookFiles = command: { "hooks.json" = formatHooks command; };
  };

  copilot = {
    variables = [ "COPILOT_HOME" ];
    directory = ".copilot";
  };

  gemini = {
    variables = [ "GEMINI_CLI_HOME" ];
    module = "gemini-cli";
    hookDirectory = ".gemini/extensions/chronicle";
    hookFiles = command: {
      "gemini-extension.json" = formatPluginManifest "chronicle";
      "hooks/hooks.json" = formatHooks command;
    };
  };

  opencode = {
    variables = [ "OPENCODE_DB" ];
    configDirectory = "opencode";
    module = "opencode";
    hookDirectory = "plugins";
    hookFallback = ".opencode/plugins";
    hookFiles = command: {
      "chronicle.ts" = substituteCommand command ../src/hooks/opencode-plugin.ts;
    };
  };

  pi = {
    variables = [
      "PI_CODING_AGENT_DIR"
      "PI_CODING_AGENT_SESSION_DIR"
    ];
    directory = ".pi/agent";
    module = "pi-coding-agent";
    hookDirectory = "extensions";
    hookFiles = command: {
      "chronicle.ts" = substituteCommand command ../src/hooks/pi-extension.ts;
    };
  };
}
