{
  description = "Makes AI coding-agent history follow you across machines";

  inputs.nixpkgs.url = "github:NixOS/nixpkgs/nixpkgs-unstable";

  outputs =
    { self, nixpkgs }:
    let
      inherit (nixpkgs) lib;
      systems = [
        "aarch64-darwin"
        "aarch64-linux"
        "x86_64-linux"
      ];
      eachSystem = make: lib.genAttrs systems (system: make nixpkgs.legacyPackages.${system});
      packageFor = pkgs: self.packages.${pkgs.stdenv.hostPlatform.system}.default;
    in
    {
      homeModules.default = ./nix/home-manager.nix;
      homeManagerModules = self.homeModules;
      nixosModules.default = ./nix/nixos.nix;
      darwinModules.default = ./nix/darwin.nix;

      templates.default = {
        path = ./nix/template;
        description = "A home-manager configuration with chronicle";
        welcomeText = ''
          Set chronicle's address in `flake.nix`, and your user and remote in `home.nix`.
          Then run `nix run home-manager -- switch --flake .#me`.
        '';
      };

      overlays.default = final: _prev: { chronicle = final.callPackage ./nix/package.nix { }; };

      packages = eachSystem (pkgs: rec {
        chronicle = pkgs.callPackage ./nix/package.nix { };
        default = chronicle;
      });

      apps = eachSystem (pkgs: {
        default = {
          type = "app";
          program = lib.getExe (packageFor pkgs);
          meta = { inherit ((packageFor pkgs).meta) description; };
        };
      });

      devShells = eachSystem (pkgs: {
        default = pkgs.mkShell {
          inputsFrom = [ (packageFor pkgs) ];
          packages = with pkgs; [
            clippy
            deadnix
            jq
            nixfmt
            openssh
            openssl
            rustfmt
            shellcheck
            statix
          ];
        };
      });

      checks = eachSystem (pkgs: {
        package = packageFor pkgs;
        tests = pkgs.callPackage ./nix/tests.nix { };
        lint = pkgs.runCommand "chronicle-lint" {
          nativeBuildInputs = with pkgs; [
            deadnix
            nixfmt
            statix
          ];
        } "cd ${self} && sh tests/nix/lint && touch $out";
      });

      formatter = eachSystem (pkgs: pkgs.nixfmt-tree);
    };
}
