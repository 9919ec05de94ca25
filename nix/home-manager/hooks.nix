# The configuration for `services.chronicle.hooks`.
{
  config,
  helpers,
  lib,
  service,
}:
let
  inherit (helpers) declareLinks isModuleEnabled setOption;
  cfg = config.services.chronicle.hooks;
  agents = lib.filterAttrs (_: agent: agent ? hookFiles) (import ../agents.nix);

  # Codex has one hooks.json, so the hook is merged into it if the Codex module can write it.
  usesCodexModule = isModuleEnabled "codex" && helpers.hasOption "codex" "hooks";
  isDetected =
    name: if name == "codex" then usesCodexModule else isModuleEnabled agents.${name}.module;
  selectedNames = lib.filter helpers.isAgentEnabled (
    if cfg.agents == null then lib.filter isDetected (lib.attrNames agents) else cfg.agents
  );
  hasCodexHook = lib.elem "codex" selectedNames;

  linkedHooks = lib.getAttrs (
    if usesCodexModule then lib.remove "codex" selectedNames else selectedNames
  ) service.hooks;
  canLinkHook = hook: lib.all helpers.canLink (lib.attrNames hook.links);
  canLinkFallback =
    hook:
    hook.fallbackLinks != { }
    && !canLinkHook hook
    && lib.all helpers.canLink (lib.attrNames hook.fallbackLinks);
  skippedHooks = lib.filterAttrs (_: hook: !canLinkHook hook && !canLinkFallback hook) linkedHooks;

  codexGroup.hooks = [ service.codexHook ];
  codexHooksPath = lib.head (lib.attrNames service.hooks.codex.links);
  codexGroupIndex =
    if usesCodexModule then
      lib.lists.findFirstIndex (group: group == codexGroup) 0 config.programs.codex.hooks.SessionEnd
    else
      0;
  isCodexConfigReadOnly = helpers.isManagedFile "${dirOf codexHooksPath}/config.toml";

  describeCollision =
    name:
    if name == "codex" then
      "Leave codex out of `services.chronicle.hooks.agents`, and run `chronicle hooks install --agent codex`, which keeps your hooks."
    else
      "Run `chronicle hooks uninstall --agent ${name}`.";
in
{
  assertions = [
    {
      assertion = cfg.trustInCodex -> hasCodexHook && isModuleEnabled "codex";
      message = "`services.chronicle.hooks.trustInCodex` needs `programs.codex.enable`, and codex in `services.chronicle.hooks.agents`.";
    }
  ];

  warnings =
    lib.optional (selectedNames == [ ])
      "`services.chronicle.hooks` selects no agent. Name yours, as in `services.chronicle.hooks.agents = [ \"claude\" ]`."
    ++ lib.mapAttrsToList (
      name: hook:
      "`services.chronicle.hooks` skips ${name}, because ${lib.head (lib.attrNames hook.links)} is in a directory that is linked as a whole, or outside the home. Link the directory with `recursive = true` or, if it is writable, run `chronicle hooks install --agent ${name}`."
    ) skippedHooks
    ++
      lib.optional (hasCodexHook && isCodexConfigReadOnly && !cfg.trustInCodex)
        "Codex skips chronicle's hook until it is trusted, and cannot record that in a read-only config.toml. Set `services.chronicle.hooks.trustInCodex = true`.";

  home = {
    file = lib.concatMapAttrs (
      _: hook:
      declareLinks (canLinkHook hook) hook.links // declareLinks (canLinkFallback hook) hook.fallbackLinks
    ) linkedHooks;

    activation.chronicleHookCollisions = helpers.explainCollisions (
      lib.concatMapAttrs (name: hook: lib.mapAttrs (_: _: describeCollision name) hook.links) (
        lib.filterAttrs (_: canLinkHook) linkedHooks
        // lib.optionalAttrs (hasCodexHook && usesCodexModule) { inherit (service.hooks) codex; }
      )
    );
  };

  programs = lib.mkMerge [
    (setOption "codex" "hooks" (hasCodexHook && usesCodexModule) { SessionEnd = [ codexGroup ]; })
    (setOption "codex" "settings" cfg.trustInCodex {
      hooks.state."${codexHooksPath}:session_end:${toString codexGroupIndex}:0".trusted_hash =
        service.codexHookHash;
    })
  ];
}
