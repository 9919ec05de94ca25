# Parses a manifest duration such as `1h 30m` into seconds. Returns null if it is invalid, or not between 1 second and
# 30 days.
text:
let
  units = {
    "nanos|nsec|ns" = 1.0e-9;
    "usec|us|µs" = 1.0e-6;
    "millis|msec|ms" = 1.0e-3;
    "seconds?|secs?|s" = 1;
    "minutes?|mins?|m" = 60;
    "hours?|hrs?|h" = 3600;
    "days?|d" = 86400;
    "weeks?|wks?|w" = 604800;
    "months?|M" = 2630016;
    "years?|yrs?|y" = 31557600;
  };
  # The pattern strips leading zeros, which JSON forbids, and limits the digits to prevent overflow.
  pieces = builtins.split " *0*([0-9]{1,10}(\\.[0-9]+)?) *([^0-9 ]+) *" text;
  terms = map (groups: {
    count = builtins.fromJSON (builtins.head groups);
    unit = builtins.filter (unit: builtins.match unit (builtins.elemAt groups 2) != null) (
      builtins.attrNames units
    );
  }) (builtins.filter builtins.isList pieces);
  wellFormed =
    builtins.all (piece: builtins.isList piece || piece == "") pieces
    && builtins.all (term: term.unit != [ ]) terms;
  seconds = builtins.floor (
    builtins.foldl' (sum: term: sum + term.count * units.${builtins.head term.unit}) 0.0 terms
  );
in
if builtins.isString text && wellFormed && seconds >= 1 && seconds <= 30 * 86400 then
  seconds
else
  null
