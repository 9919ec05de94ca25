# Queries and builders that the parts of the home-manager module share.
{
  config,
  lib,
  options,
}:
let
  inherit (import ../text.nix) quote;
  homePrefix = "${config.home.homeDirectory}/";
  # `visible` is a boolean or a string.
  isVisible = option: lib.isString (option.visible or null) || option.visible or true;
in
rec {
  # Each release of home-manager has other modules and options. A renamed option is invisible, and warns when it is read.
  hasOption =
    module: name: options.programs ? ${module}.${name} && isVisible options.programs.${module}.${name};
  isModuleEnabled = module: hasOption module "enable" && config.programs.${module}.enable;

  # Returns a definition for `programs` that sets the option `name` of `module`, if that option exists.
  setOption =
    module: name: condition: value:
    lib.optionalAttrs (hasOption module name) { ${module}.${name} = lib.mkIf condition value; };

  isAgentEnabled =
    name: lib.defaultTo true (config.services.chronicle.settings.agents.${name}.enabled or null);

  isManagedFile =
    path:
    lib.any (file: homePrefix + file.target == path && file.enable) (lib.attrValues config.home.file);

  # home-manager cannot create a link outside the home, or in a directory that it links as a whole. The prefix is tested
  # first, because the `enable` of chronicle's own files depends on the result.
  canLink =
    path:
    lib.hasPrefix homePrefix path
    && !lib.any (
      file:
      lib.hasPrefix "${homePrefix}${lib.removeSuffix "/" file.target}/" path
      && file.enable
      && !file.recursive
    ) (lib.attrValues config.home.file);

  # Returns the `home.file` entries for `links`, a set of sources by path.
  declareLinks = enable: lib.mapAttrs (_: source: { inherit enable source; });

  # Returns an activation step that prints the advice for each path that exists and is not a link into the store.
  # home-manager's own check then stops the switch, or makes a backup.
  explainCollisions =
    adviceByPath:
    lib.hm.dag.entryBefore [ "checkLinkTargets" ] (
      lib.concatStrings (
        lib.mapAttrsToList (path: advice: ''
          if [[ -e ${quote path} && $(readlink ${quote path}) != ${quote builtins.storeDir}/* ]]; then
            warnEcho ${quote "services.chronicle manages ${path}, which exists already. ${advice}"}
          fi
        '') adviceByPath
      )
    );
}
