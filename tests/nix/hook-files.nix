# Selects the hooks of Claude Code, Gemini CLI and Pi from `links`, a set of sources by path, and gives each a file name.
links:
let
  selectFile =
    name: pattern: suffix:
    map (path: {
      inherit name;
      value = "${links.${path}}${suffix}";
    }) (builtins.filter (path: builtins.match pattern path != null) (builtins.attrNames links));
in
builtins.listToAttrs (
  selectFile "claude-hooks.json" ".*/skills/chronicle-hooks" "/hooks/hooks.json"
  ++ selectFile "gemini-extension.json" ".*/chronicle/gemini-extension.json" ""
  ++ selectFile "gemini-hooks.json" ".*/chronicle/hooks/hooks.json" ""
  ++ selectFile "chronicle.ts" ".*/extensions/chronicle.ts" ""
)
