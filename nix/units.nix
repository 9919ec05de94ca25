# The systemd units and launchd agents. `program` is the wrapper, so no unit contains text that needs escaping.
{
  pkgs,
  program,
  home,
  interval,
  timeout,
  timer,
  watch,
}:
let
  ifWatching = units: if watch then units else { };
  ifTimer = units: if timer then units else { };
  jitter = if interval > 600 then 60 else interval / 10;
  # A run stops at its own timeout, but only after the current batch. This limit kills a run that hangs.
  killTimeout = 3 * timeout + 3600;

  mkService = description: settings: {
    Unit = {
      Description = description;
      Documentation = [ "man:chronicle(1)" ];
      # These units decrypt the key and the token. systemd ignores the order if a unit does not exist.
      After = [
        "sops-nix.service"
        "agenix.service"
      ];
    };
    Service = {
      Nice = 10;
      CPUSchedulingPolicy = "batch";
      IOSchedulingClass = "best-effort";
      IOSchedulingPriority = 7;
      SyslogIdentifier = "chronicle";
    }
    // settings;
  };
  run = mkService "Sync coding-agent history" {
    Type = "oneshot";
    ExecStart = [ "${program} run --quiet --trigger timer" ];
    # 3 means that some files were skipped, and 75 that the run can be retried.
    SuccessExitStatus = "3 75";
    TimeoutStartSec = killTimeout;
  };

  mkAgent = name: script: settings: {
    command = "${pkgs.writeShellScript name script}";
    settings = {
      RunAtLoad = true;
      ProcessType = "Background";
      LowPriorityIO = true;
      Nice = 10;
      StandardOutPath = "${home}/Library/Logs/${name}.log";
      StandardErrorPath = "${home}/Library/Logs/${name}.log";
    }
    // settings;
  };
in
{
  systemd = {
    services =
      ifTimer {
        # A configuration switch would otherwise restart an active run, and wait for it.
        chronicle = run // {
          Unit = run.Unit // {
            X-SwitchMethod = "keep-old";
          };
        };
      }
      // ifWatching {
        chronicle-watch =
          mkService "Sync coding-agent history as it changes" {
            ExecStart = [ "${program} watch --quiet" ];
            Restart = "on-failure";
            RestartSec = 30;
          }
          // {
            Install.WantedBy = [ "default.target" ];
          };
      };

    timers = ifTimer {
      chronicle = {
        Unit.Description = "Sync coding-agent history regularly";
        Timer = {
          # `OnUnitInactiveSec` counts from the previous run, so this setting triggers the first run.
          OnActiveSec = if interval > 30 then 30 else interval;
          OnUnitInactiveSec = interval;
          RandomizedDelaySec = jitter;
          AccuracySec = 1;
        };
        Install.WantedBy = [ "timers.target" ];
      };
    };
  };

  launchd =
    ifTimer {
      # launchd has no settings for jitter, a timeout or additional success statuses.
      chronicle = mkAgent "chronicle" ''
        ${pkgs.coreutils}/bin/sleep $((RANDOM % ${toString (jitter + 1)}))
        ${pkgs.coreutils}/bin/timeout --kill-after=90 ${toString killTimeout} ${program} run --quiet --trigger timer
        status=$?
        exit $((status == 3 || status == 75 ? 0 : status))
      '' { StartInterval = interval; };
    }
    // ifWatching {
      chronicle-watch = mkAgent "chronicle-watch" "exec ${program} watch --quiet" {
        KeepAlive.SuccessfulExit = false;
        ThrottleInterval = 30;
      };
    };
}
