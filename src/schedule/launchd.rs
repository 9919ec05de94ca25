//! A launch agent on macOS.

use std::fs;
use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};

use super::backend::{Backend, NIX_STORE, OWNER_MARKER};
use super::job::Job;
use super::paths::{search_path, validate_path_text};
use super::program::read_program_output;
use super::{Installed, Owner, Scheduler, Step};
use crate::error::Result;
use crate::manifest::Environment;
use crate::state::Journal;

const LABEL: &str = "local.chronicle";
const AGENT_DIRECTORY: &str = "Library/LaunchAgents";
const LOG_DIRECTORY: &str = "Library/Logs";
/// How `bootstrap` fails while the old job is still exiting, which `bootout` does not wait for.
const UNLOADING_ERRORS: &[&str] = &["Bootstrap failed: 5:", "Bootstrap failed: 37:"];

pub struct Launchd;

impl Backend for Launchd {
    fn is_available(&self, env: &Environment) -> bool {
        search_path("launchctl", env).next().is_some()
    }

    fn list_installed(&self, env: &Environment) -> Vec<Installed> {
        let entries =
            fs::read_dir(env.home().join(AGENT_DIRECTORY)).into_iter().flatten().flatten();
        let mut files: Vec<_> = entries.map(|entry| entry.path()).collect();
        files.sort();
        files.into_iter().filter_map(|file| read_launch_agent(file, env)).collect()
    }

    fn plan_install(&self, job: &Job, env: &Environment) -> Result<Vec<Step>> {
        let file = env.home().join(AGENT_DIRECTORY).join(format!("{LABEL}.plist"));
        let logs = env.home().join(LOG_DIRECTORY);
        let write = Step::write_file(
            file.clone(),
            render_plist(job, validate_path_text(&logs.join("chronicle.log"))?),
        );
        let is_loaded = is_loaded(LABEL);
        let mut steps = Vec::new();
        if !logs.exists() {
            steps.push(Step::Create { path: logs });
        }
        if write.is_some() || !is_loaded {
            if is_loaded {
                steps.push(create_unload_step());
            }
            steps.extend(write);
            steps.push(Step::run(&["launchctl", "enable", &format_target(LABEL)]));
            let bootstrap =
                ["launchctl", "bootstrap", &format_domain(), validate_path_text(&file)?];
            // Error 5 has many other causes, so it is temporary only after `bootout`.
            steps.push(if is_loaded {
                Step::run_with_retry(&bootstrap, UNLOADING_ERRORS)
            } else {
                Step::run(&bootstrap)
            });
        }
        Ok(steps)
    }

    fn plan_uninstall(&self, installed: &Installed, _: &Environment) -> Vec<Step> {
        let steps =
            [installed.active.then(create_unload_step), Step::remove_file(installed.file.clone())];
        steps.into_iter().flatten().collect()
    }
}

fn read_launch_agent(file: PathBuf, env: &Environment) -> Option<Installed> {
    let label = file.file_name()?.to_str()?.strip_suffix(".plist")?;
    if label.rsplit('.').next() != Some("chronicle") {
        return None;
    }
    let plist = String::from_utf8_lossy(&fs::read(&file).ok()?).into_owned();
    // The Nix modules copy their launch agents out of the Nix store, because launchd does not
    // follow links.
    let owner = match (plist.contains(OWNER_MARKER), plist.contains(NIX_STORE)) {
        (true, _) => Owner::Chronicle,
        (false, true) => Owner::Nix,
        (false, false) => Owner::User,
    };
    let interval_seconds = find_value(&plist, "StartInterval").and_then(|text| text.parse().ok());
    let active = is_loaded(label);
    Some(Installed {
        scheduler: Scheduler::Launchd,
        owner,
        interval_seconds,
        active,
        next_run: match interval_seconds {
            Some(seconds) if active => estimate_next_run(seconds, env),
            _ => None,
        },
        logs: find_value(&plist, "StandardErrorPath"),
        problems: Vec::new(),
        file,
    })
}

/// Estimates the next run's time from the last run, because launchd does not report it.
fn estimate_next_run(interval: u64, env: &Environment) -> Option<Timestamp> {
    let journal = Journal::new(&env.get_state_directory());
    let last = journal
        .read_last_success()
        .max(journal.list_failures().pop().map(|failure| failure.time))?;
    let next = last.checked_add(SignedDuration::from_secs(interval.try_into().ok()?)).ok()?;
    (next > Timestamp::now()).then_some(next)
}

fn format_domain() -> String {
    format!("gui/{}", rustix::process::getuid().as_raw())
}

fn format_target(label: &str) -> String {
    format!("{}/{label}", format_domain())
}

fn is_loaded(label: &str) -> bool {
    read_program_output(&["launchctl", "print", &format_target(label)]).is_some()
}

fn create_unload_step() -> Step {
    Step::run(&["launchctl", "bootout", &format_target(LABEL)])
}

fn render_plist(job: &Job, log: &str) -> String {
    let entry = |(name, value): (&String, &String)| {
        format!("    <key>{name}</key><string>{}</string>\n", escape_xml(value))
    };
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<!-- {OWNER_MARKER} -->
<plist version="1.0">
<dict>
  <key>Label</key><string>{LABEL}</string>
  <key>ProgramArguments</key>
  <array><string>{program}</string><string>run</string><string>--quiet</string>
    <string>--trigger</string><string>timer</string></array>
  <key>EnvironmentVariables</key>
  <dict>
{environment}  </dict>
  <key>StartInterval</key><integer>{interval}</integer>
  <key>RunAtLoad</key><true/>
  <key>ProcessType</key><string>Background</string>
  <key>LowPriorityIO</key><true/>
  <key>Nice</key><integer>10</integer>
  <key>StandardOutPath</key><string>{log}</string>
  <key>StandardErrorPath</key><string>{log}</string>
</dict>
</plist>
"#,
        program = escape_xml(&job.program),
        environment = job.variables.iter().map(entry).collect::<String>(),
        interval = job.interval,
        log = escape_xml(log),
    )
}

fn escape_xml(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

/// Returns the text of the element that follows `key` in `plist`.
fn find_value(plist: &str, key: &str) -> Option<String> {
    let (_, rest) = plist.split_once(&format!("<key>{key}</key>"))?;
    let (text, _) = rest.split_once('>')?.1.split_once('<')?;
    Some(text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&"))
}
