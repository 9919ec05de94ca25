# Returns a real home-manager generation.
arguments: {
  generation = (import ./evaluate-home.nix arguments).activationPackage;
}
