# The stub of nixpkgs, extended with what the module systems and home-manager's activation script need.
{ pkgs, checkouts }:
let
  lib = import "${checkouts}/nixpkgs.lib/lib";
  format = _name: _options: {
    type = lib.types.json or (lib.types.serializableValueWith { typeName = "JSON"; });
    lib.types.atom = lib.types.anything;
    generate = name: value: pkgs.writeText name (builtins.toJSON value);
  };

  # The two functions of stdenv and the one program that home-manager's builders call.
  prelude = ''
    set +u
    shopt -s nullglob
    substituteInPlace() { sed -i "s|@$3@|$4|g" "$1"; }
    lndir() { cp -rs --no-preserve=mode "$(realpath "''${@: -2:1}")/." "''${@: -1}"; }
  '';
  runCommand =
    name: attributes: script:
    pkgs.runCommand name attributes (prelude + script);

  symlinkJoin =
    { name, paths, ... }:
    runCommand name { inherit paths; } ''
      mkdir $out
      for path in $paths; do [ ! -d "$path" ] || lndir "$path" $out; done
    '';

  hostTools = lib.genAttrs [
    "bash"
    "diffutils"
    "findutils"
    "gettext"
    "gnugrep"
    "gnused"
    "lndir"
    "ncurses"
    "systemd"
  ] (_: pkgs.coreutils);
in
pkgs
// hostTools
// {
  inherit lib runCommand symlinkJoin;
  runCommandLocal = runCommand;
  # home-manager compiles a launcher for launchd, which these tests do not run.
  runCommandCC =
    name: _: _:
    pkgs.writeText name "";
  buildPackages = hostTools;
  xorg = hostTools;
  linkFarm =
    name: entries:
    runCommand name { } (
      lib.concatLines (
        [ "mkdir $out" ] ++ lib.mapAttrsToList (link: target: "ln -s ${target} $out/${link}") entries
      )
    );
  cacert = runCommand "cacert" { } "mkdir $out";
  emptyDirectory = runCommand "empty" { } "mkdir $out";
  # Its module reads this package even when it is disabled.
  mise = null;
  path = ./nixpkgs;
  formats = lib.genAttrs [ "ini" "json" "toml" "yaml" ] format;

  replaceVars =
    file: values:
    pkgs.writeText (baseNameOf file) (
      lib.replaceStrings (map (name: "@${name}@") (lib.attrNames values)) (lib.attrValues values) (
        lib.readFile file
      )
    );

  buildEnv = symlinkJoin;
}
