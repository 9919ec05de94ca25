# The environment variables of every run, and the agent directories that are derived from them.
{
  pkgs,
  cfg,
  user,
}:
let
  inherit (builtins)
    attrNames
    attrValues
    concatLists
    concatMap
    filter
    ;
  inherit (import ./text.nix)
    mapToList
    joinLines
    joinPath
    quote
    quoteExpanding
    ;
  agents = import ./agents.nix;
  agentVariables = concatMap (agent: agent.variables) (attrValues agents);

  # Session variables contain shell syntax, and only shells receive them.
  knownVariables = user.xdg // {
    HOME = user.home;
  };
  expand =
    builtins.replaceStrings
      (concatLists (
        mapToList knownVariables (
          name: _: [
            "\${${name}}"
            "\$${name}"
          ]
        )
      ))
      (
        concatLists (
          mapToList knownVariables (
            _: value: [
              value
              value
            ]
          )
        )
      );
  needsShell =
    text:
    builtins.match ".*[$`].*" (
      builtins.replaceStrings (attrValues knownVariables) (mapToList knownVariables (_: _: "")) text
    ) != null;
  relocationVariables = filter (
    name: user.sessionVariables.${name} or null != null && !cfg.environment ? ${name}
  ) agentVariables;
  inherited = builtins.listToAttrs (
    map (name: {
      inherit name;
      value = expand (toString user.sessionVariables.${name});
    }) relocationVariables
  );

  # The system's ssh precedes that of nixpkgs, which supports neither the macOS keychain nor LDAP users.
  path =
    map (package: "${package}/bin") (
      cfg.extraPackages
      ++ [
        user.profile
        pkgs.git
      ]
    )
    ++ [
      "/run/wrappers/bin"
      "/run/current-system/sw/bin"
      "/usr/local/bin"
      "/usr/bin"
      "/bin"
      "${pkgs.openssh}/bin"
    ]
    ++ externalPath;

  # The directories in which installers other than Nix put `codex` and `opencode`. They are last, so they shadow nothing.
  externalPath =
    filter (directory: builtins.match "/.*" directory != null && !needsShell directory) (
      map expand user.sessionPath
    )
    ++ map (joinPath user.home) [
      ".local/bin"
      ".npm-global/bin"
      ".npm/bin"
      ".bun/bin"
      ".opencode/bin"
    ]
    ++ [
      (
        if pkgs.stdenv.hostPlatform.isDarwin then "/opt/homebrew/bin" else "/home/linuxbrew/.linuxbrew/bin"
      )
    ];

  # The wrapper's path in the profile. Its store path changes with each rebuild, which would revoke Codex's trust.
  stableProgram = "${user.profile}/bin/chronicle";

  variables =
    user.xdg
    // inherited
    // {
      CHRONICLE_MANIFEST = user.manifest;
      CHRONICLE_WRAPPER = stableProgram;
      PATH = builtins.concatStringsSep ":" path;
    }
    // cfg.environment;
  isVariableName = name: builtins.match "[A-Za-z_][A-Za-z0-9_]*" name != null;
in
{
  inherit stableProgram;

  getDirectory =
    agent:
    if agent ? configDirectory then
      "${variables.XDG_CONFIG_HOME}/${agent.configDirectory}"
    else
      variables.${builtins.head agent.variables} or (joinPath user.home (agent.directory or null));

  # A hook inherits its agent's variables. They are unset so that the hook uses the timer's directories.
  script = joinLines (
    [
      "unset ${toString agentVariables}"
      # For the agent that `chronicle resume` starts.
      ''export CHRONICLE_CALLERS_PATH="$PATH"''
    ]
    ++ mapToList variables (name: value: "export ${name}=${quote value}")
    ++ (
      if cfg.sshAuthSock == null then
        [ ]
      else
        [ "export SSH_AUTH_SOCK=${quoteExpanding cfg.sshAuthSock}" ]
    )
  );

  errors =
    map (name: "`services.chronicle.environment` has `${name}`, which is not a variable's name.") (
      filter (name: !isVariableName name) (attrNames cfg.environment)
    )
    ++ map (
      name:
      "`home.sessionVariables.${name}` needs a shell to expand it. Set `services.chronicle.environment.${name}` to the result."
    ) (filter (name: needsShell inherited.${name}) relocationVariables);
}
