//! `chronicle watch`. Its debouncing and rate limiting have unit tests with a fake clock.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Child;

use crate::support::agent::Agent;
use crate::support::environment::TestEnvironment;
use crate::support::files::read_text;
use crate::support::machine::{MANIFEST, Machine};
use crate::triggers::wait_until;

struct Watcher {
    child: Child,
    log: PathBuf,
}

impl Watcher {
    fn start(machine: &Machine) -> Self {
        let log = machine.resolve_path("watch.log");
        let file = File::create(&log).unwrap();
        let mut command = machine.create_command(&["watch"]);
        Self { child: command.stdout(file.try_clone().unwrap()).stderr(file).spawn().unwrap(), log }
    }

    #[track_caller]
    fn wait_for_log(&self, text: &str) {
        wait_until(text, || read_text(&self.log).contains(text));
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[test]
fn pushes_turns_from_directories_created_later() {
    let (test_env, laptop, _) = TestEnvironment::create_pair();
    laptop.configure("schedule: { interval: 1h }");
    let watcher = Watcher::start(&laptop);
    watcher.wait_for_log("synced");
    let wait_until_pushed = |text| wait_until(text, || test_env.get_remote().contains_text(text));
    laptop.start_session(Agent::Claude, "app", "a new agent");
    wait_until_pushed("a new agent");
    let session = laptop.start_session(Agent::Claude, "other", "a new project");
    wait_until_pushed("a new project");
    session.append_user_message("a new turn");
    wait_until_pushed("a new turn");
}

#[test]
fn tolerates_invalid_manifest_and_reloads_replaced_symlink() {
    let (test_env, laptop, _) = TestEnvironment::create_pair();
    laptop.start_session(Agent::Pi, "app", "after the switch");
    fs::rename(laptop.resolve_path(MANIFEST), laptop.resolve_path("good.yaml")).unwrap();
    laptop.write("bad.yaml", "remotez: {}");
    symlink(laptop.resolve_path("bad.yaml"), laptop.resolve_path(MANIFEST)).unwrap();
    let watcher = Watcher::start(&laptop);
    watcher.wait_for_log("remotez");
    symlink(laptop.resolve_path("good.yaml"), laptop.resolve_path("next")).unwrap();
    fs::rename(laptop.resolve_path("next"), laptop.resolve_path(MANIFEST)).unwrap();
    wait_until("the turn is sent", || test_env.get_remote().contains_text("after the switch"));
}

#[test]
fn retries_automatically_after_outage() {
    let (test_env, laptop, desktop) = TestEnvironment::create_pair();
    let session = desktop.start_session(Agent::Claude, "app", "meanwhile");
    desktop.sync();
    let _watcher = test_env.get_remote().with_outage(|| {
        let watcher = Watcher::start(&laptop);
        watcher.wait_for_log("tried again");
        watcher
    });
    wait_until("the session arrives", || session.locate_on(&laptop).exists());
}
