{
  description = "A Linux desktop and a Mac that share their agents' history";

  inputs = {
    nixpkgs.url = "github:NixOS/nixpkgs/nixpkgs-unstable";
    home-manager = {
      url = "github:nix-community/home-manager";
      inputs.nixpkgs.follows = "nixpkgs";
    };
    sops-nix = {
      url = "github:Mic92/sops-nix";
      inputs.nixpkgs.follows = "nixpkgs";
    };
    chronicle = {
      # In your own dotfiles, the address of chronicle's repository.
      url = "path:../..";
      inputs.nixpkgs.follows = "nixpkgs";
    };
  };

  outputs =
    inputs:
    let
      home =
        system: machine:
        inputs.home-manager.lib.homeManagerConfiguration {
          pkgs = inputs.nixpkgs.legacyPackages.${system};
          modules = [
            inputs.chronicle.homeModules.default
            inputs.sops-nix.homeManagerModules.sops
            ./shared.nix
            machine
          ];
        };
    in
    {
      homeConfigurations = {
        "bob@desktop" = home "x86_64-linux" ./desktop.nix;
        "alice@mac" = home "aarch64-darwin" ./mac.nix;
      };
    };
}
