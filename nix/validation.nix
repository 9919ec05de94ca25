# Returns the validation errors in `settings` that can be detected before anything is copied into the store.
settings:
let
  inherit (builtins)
    concatLists
    concatMap
    concatStringsSep
    elem
    toJSON
    ;
  inherit (import ./text.nix) mapToList;

  typeOf =
    value:
    if value ? outPath then
      "string"
    else
      {
        bool = "boolean";
        int = "integer";
        list = "array";
        set = "object";
      }
      .${builtins.typeOf value} or (builtins.typeOf value);

  containsSecret =
    url:
    builtins.match "[A-Za-z+]+://([^/@]*:[^/]+|(gh[pousr]_|github_pat_|glpat-)[^/]*)@.*" url != null;

  validate =
    keyPath: schema: value:
    let
      type = typeOf value;
      types = if builtins.isList schema.type then schema.type else [ schema.type ];
      validateMember =
        key:
        let
          memberSchema = schema.properties.${key} or schema.additionalProperties;
          keys = concatStringsSep ", " (builtins.attrNames schema.properties);
        in
        if builtins.isBool memberSchema then
          _: [ "`${keyPath}.${key}` is not a key of the manifest. The keys there are: ${keys}." ]
        else
          validate "${keyPath}.${key}" memberSchema;
    in
    if type == "path" then
      [
        "`${keyPath}` is a Nix path, which would copy the file into the world-readable store. Write it as a string."
      ]
    else if schema ? enum then
      if elem value schema.enum then [ ] else [ "`${keyPath}` must be one of ${toJSON schema.enum}." ]
    else if !elem type types then
      [ "`${keyPath}` must be of type ${builtins.head types}, not ${type}." ]
    else if type == "object" then
      concatLists (mapToList value validateMember)
    else if type == "array" then
      concatMap (validate keyPath schema.items) value
    else if
      type == "string" && builtins.match ".*\\.url" keyPath != null && containsSecret "${value}"
    then
      [
        "`${keyPath}` holds a password or token, which would enter the world-readable store. Use `token_file`."
      ]
    else
      [ ];
in
validate "services.chronicle.settings" (builtins.fromJSON (
  builtins.readFile ../schemas/chronicle.schema.json
)) settings
