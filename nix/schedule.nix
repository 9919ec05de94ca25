# The interval and the timeout in seconds, for the schedulers.
cfg:
let
  inherit (builtins) attrNames filter;
  inherit (import ./text.nix) mapToList;

  defaults = {
    interval = "5m";
    timeout = "20m";
  };

  splitOnCommas = text: filter builtins.isString (builtins.split "," text);
  toLower = builtins.replaceStrings (splitOnCommas "A,B,C,D,E,F,G,H,I,J,K,L,M,N,O,P,Q,R,S,T,U,V,W,X,Y,Z") (
    splitOnCommas "a,b,c,d,e,f,g,h,i,j,k,l,m,n,o,p,q,r,s,t,u,v,w,x,y,z"
  );
  machine = cfg.settings.machine or null;
  machines = if builtins.isAttrs (cfg.settings.machines or null) then cfg.settings.machines else { };
  matchingMachines = filter (name: builtins.isString machine && toLower name == toLower machine) (
    attrNames machines
  );

  # The first layer that sets a key takes precedence.
  layers = [
    cfg.timer
  ]
  ++ map (name: machines.${name}.schedule or { }) matchingMachines
  ++ [
    (cfg.settings.schedule or { })
    defaults
  ];
  durations = builtins.mapAttrs (
    key: _: builtins.head (filter (text: text != null) (map (layer: layer.${key} or null) layers))
  ) defaults;
  seconds = builtins.mapAttrs (_: import ./duration.nix) durations;

  validateDuration =
    key: value:
    if value == null then
      [
        "The ${key} of `services.chronicle`, ${
          builtins.toJSON durations.${key}
        }, is not a duration from a second to 30 days, such as \"5m\"."
      ]
    else if
      machine == null
      && cfg.timer.${key} == null
      && builtins.any (other: other.schedule.${key} or null != null) (builtins.attrValues machines)
    then
      [
        "`services.chronicle.settings.machines` overrides `schedule.${key}`, but Nix does not know which machine this is. Set `services.chronicle.settings.machine`."
      ]
    else
      [ ];
in
{
  inherit durations;
  # A placeholder replaces an invalid duration, so that evaluation continues until the error is reported.
  seconds = builtins.mapAttrs (_: value: if value == null then 1 else value) seconds;
  errors = builtins.concatLists (mapToList seconds validateDuration);
}
