# Builds a directory with the files that `evaluator`, a Nix file in this directory, generates from a configuration.
{
  evaluator,
  system,
  chronicle,
  ...
}@arguments:
let
  inherit (import ../../nix/text.nix) mapToList joinLines;
  pkgs = import ./pkgs.nix { inherit chronicle system; };
  files = import (./. + "/${evaluator}.nix") (arguments // { inherit pkgs; });
in
pkgs.runCommand "files" { } (
  joinLines ([ "mkdir $out" ] ++ mapToList files (name: file: "cp -R ${file} $out/${name}"))
)
