# Evaluates a configuration with only `nix/service.nix`, without a module system, and returns the generated files.
{
  pkgs,
  home,
  configuration,
  ...
}:
let
  inherit (import ../../nix/text.nix) mapToList joinLines;
  inherit (builtins)
    concatLists
    concatStringsSep
    listToAttrs
    toJSON
    ;
  userConfig = configuration { inherit pkgs; };

  service = import ../../nix/service.nix {
    inherit pkgs;
    cfg = {
      package = pkgs.callPackage ../../nix/package.nix { };
      settings = { };
      manifestFile = null;
      extraPackages = [ ];
      environment = { };
      sshAuthSock = null;
      watch.enable = false;
    }
    // userConfig.services.chronicle
    // {
      timer = {
        enable = true;
        interval = null;
        timeout = null;
      }
      // userConfig.services.chronicle.timer or { };
    };
    user = {
      inherit home;
      name = "me";
      profile = "${home}/.nix-profile";
      manifest = "${home}/.config/chronicle/chronicle.yaml";
      xdg = {
        XDG_CACHE_HOME = "${home}/.cache";
        XDG_CONFIG_HOME = "${home}/.config";
        XDG_DATA_HOME = "${home}/.local/share";
        XDG_STATE_HOME = "${home}/.local/state";
      };
      sessionVariables = userConfig.home.sessionVariables or { };
      sessionPath = userConfig.home.sessionPath or [ ];
    };
  };

  formatAssignments =
    key: value:
    map (item: "${key}=${toString item}\n") (if builtins.isList value then value else [ value ]);
  toIni =
    unit:
    joinLines (
      mapToList unit (
        section: keys:
        "[${section}]\n${concatStringsSep "" (concatLists (mapToList keys formatAssignments))}"
      )
    );
  toPretty = value: pkgs.runCommand "pretty.json" { json = toJSON value; } ''jq . <<<"$json" >$out'';
  renderFiles =
    suffix: render: set:
    listToAttrs (
      mapToList set (
        name: value: {
          name = name + suffix;
          value = render value;
        }
      )
    );
  writeUnitFile = unit: pkgs.writeText "unit" (toIni unit);
  hookLinks = builtins.foldl' (links: name: links // service.hooks.${name}.links) { } (
    userConfig.services.chronicle.hooks.agents or [ ]
  );
in
if service.errors != [ ] then
  throw (joinLines service.errors)
else
  {
    "chronicle.yaml" = service.manifest;
    wrapper = "${service.wrapper}/bin/chronicle";
  }
  // (
    if pkgs.stdenv.isDarwin then
      renderFiles ".plist.json" toPretty service.launchd
      // renderFiles ".sh" (agent: agent.command) service.launchd
    else
      renderFiles ".service" writeUnitFile service.systemd.services
      // renderFiles ".timer" writeUnitFile service.systemd.timers
  )
  // import ./hook-files.nix hookLinks
