{
  description = "A home-manager configuration that syncs coding-agent history";

  inputs = {
    nixpkgs.url = "github:NixOS/nixpkgs/nixpkgs-unstable";
    home-manager = {
      url = "github:nix-community/home-manager";
      inputs.nixpkgs.follows = "nixpkgs";
    };
    chronicle = {
      # Replace this with the address that you gave to `nix flake init --template`.
      url = "git+file:///path/to/chronicle";
      inputs.nixpkgs.follows = "nixpkgs";
    };
  };

  outputs = inputs: {
    homeConfigurations.me = inputs.home-manager.lib.homeManagerConfiguration {
      # On a Mac, write aarch64-darwin.
      pkgs = inputs.nixpkgs.legacyPackages.x86_64-linux;
      modules = [
        inputs.chronicle.homeModules.default
        ./home.nix
      ];
    };
  };
}
