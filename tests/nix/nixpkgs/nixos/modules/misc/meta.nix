# A stub of the module that home-manager imports from nixpkgs.
{ lib, ... }:
{
  options.meta = lib.mkOption { type = lib.types.attrsOf lib.types.unspecified; };
}
