# A stub of the module that home-manager imports from nixpkgs.
{ lib, ... }:
{
  options = lib.genAttrs [ "assertions" "warnings" ] (
    _:
    lib.mkOption {
      type = lib.types.listOf lib.types.raw;
      default = [ ];
    }
  );
}
