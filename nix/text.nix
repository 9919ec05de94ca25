# String and list functions that the builtins lack.
rec {
  # Returns the list of `transform name value` for each attribute of `set`, sorted by name.
  mapToList = set: transform: map (name: transform name set.${name}) (builtins.attrNames set);

  joinLines = builtins.concatStringsSep "\n";

  # Returns `directory` itself if `name` is null.
  joinPath = directory: name: if name == null then directory else "${directory}/${name}";

  # Formats the arguments of a hook as a shell command that prints nothing and always succeeds.
  formatHookCommand =
    arguments: "${toString (map quote arguments)} </dev/null >/dev/null 2>&1 || true";

  # Quotes `text` as one shell argument.
  quote = text: "'${builtins.replaceStrings [ "'" ] [ "'\\''" ] "${text}"}'";

  # Quotes `text` as one shell argument in which a leading `~/` and variables are expanded.
  quoteExpanding =
    text:
    let
      homeRelative = builtins.match "~(/.*)" text;
      escape = builtins.replaceStrings [ "\\" "\"" "`" ] [ "\\\\" "\\\"" "\\`" ];
    in
    if homeRelative == null then
      ''"${escape text}"''
    else
      quoteExpanding "$HOME${builtins.head homeRelative}";
}
