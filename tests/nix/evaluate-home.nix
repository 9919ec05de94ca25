# Evaluates a configuration with the real home-manager.
{
  home,
  configuration,
  checkouts,
  ...
}@arguments:
let
  pkgs = import ./with-lib.nix { inherit (arguments) pkgs checkouts; };
  inherit (pkgs) lib;
in
import "${checkouts}/home-manager/modules" {
  inherit pkgs;
  configuration = {
    imports = [
      ../../nix/home-manager.nix
      configuration
    ];
    _module.args.pkgs = lib.mkForce pkgs;
    # These modules need more of nixpkgs than the stub provides.
    disabledModules = [
      "services-modular"
      "config/i18n.nix"
    ];
    manual.manpages.enable = false;
    programs.man.enable = false;
    xdg.mime.enable = false;
    home = lib.mapAttrs (_: lib.mkDefault) {
      username = "me";
      homeDirectory = home;
      stateVersion = "25.11";
      enableNixpkgsReleaseCheck = false;
    };
    services.chronicle.enable = lib.mkDefault true;
  };
}
