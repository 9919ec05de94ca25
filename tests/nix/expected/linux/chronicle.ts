const command: string[] = ["/home/me/.nix-profile/bin/chronicle","hook"];
