//! The two sync tools, chronicle and plain git. Each has a separate remote and receiving home
//! directory.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::Result;
use crate::files::{self, Agent};
use crate::measure::{self, Cost};

/// Keeps git's garbage collection in the foreground, so that its time counts for the triggering
/// command.
const GITCONFIG: &str = "\
[user]\nname = bench\nemail = bench@example.com
[init]\ndefaultBranch = main
[gc]\nautoDetach = false
[maintenance]\nautoDetach = false
";

pub trait SyncTool {
    fn name(&self) -> &'static str;
    fn maps_paths(&self) -> bool;
    fn get_sender_home(&self) -> &Path;
    /// Returns the directory that contains all of this tool's files except the sending home
    /// directory.
    fn directory(&self) -> &Path;

    /// Syncs the sending home.
    fn send(&self) -> Result<Cost>;
    /// Syncs the receiving home.
    fn receive(&self) -> Result<Cost>;

    /// Returns the remote and both homes to their state before the first push.
    fn reset(&self) -> Result {
        Err(format!("{} measures its first sync only once", self.name()).into())
    }

    fn push_initial(&self) -> Result<Cost> {
        self.send()
    }

    fn pull_initial(&self) -> Result<Cost> {
        self.receive()
    }

    fn get_remote_path(&self) -> PathBuf {
        self.directory().join("remote.git")
    }

    fn get_receiver_home(&self) -> PathBuf {
        self.directory().join("bob")
    }
}

/// Creates the home directories and the remote, and returns the remote's URL.
fn create_homes_and_remote(sync_tool: &dyn SyncTool, ssh: Option<&str>) -> Result<String> {
    let sender = sync_tool.get_sender_home();
    for home in [sender, &sync_tool.get_receiver_home()] {
        fs::create_dir_all(home)?;
        fs::write(home.join(".gitconfig"), GITCONFIG)?;
    }
    create_remote(sync_tool)?;
    Ok(format!("{}{}", ssh.map_or("", |_| "host:"), sync_tool.get_remote_path().display()))
}

fn create_remote(sync_tool: &dyn SyncTool) -> Result {
    let path = sync_tool.get_remote_path();
    run_git(sync_tool.get_sender_home(), &["init", "--bare", &path.to_string_lossy()])?;
    Ok(())
}

pub struct Setup<'a> {
    pub name: &'static str,
    pub encrypts: bool,
    /// The ssh command for the remote, or `None` to access the remote as a local path.
    pub ssh: Option<&'a str>,
}

pub struct Chronicle {
    name: &'static str,
    /// The path of the chronicle binary that syncs.
    binary: String,
    directory: PathBuf,
    sender: PathBuf,
}

impl Chronicle {
    pub fn new(
        scratch: &Path,
        sender: &Path,
        Setup { name, encrypts, ssh }: Setup,
    ) -> Result<Self> {
        let directory = scratch.join(name.replace(' ', ""));
        let binary = env!("CARGO_BIN_EXE_chronicle").to_owned();
        let sync_tool = Self { name, binary, directory, sender: sender.into() };
        let mut manifest = json!({"remotes": {"origin": {"url": create_homes_and_remote(&sync_tool, ssh)?, "ssh_command": ssh}}});
        if encrypts {
            measure::run(
                &sync_tool.directory,
                &["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "key"],
                &[0],
            )?;
            let key = sync_tool.directory.join("key");
            manifest["encryption"] = json!({"recipients": [fs::read_to_string(key.with_extension("pub"))?], "identity": key});
        }
        for (machine, home) in [("laptop", sender), ("desktop", &sync_tool.get_receiver_home())] {
            manifest["machine"] = machine.into();
            let mut file = files::create(&home.join(".config/chronicle/chronicle.yaml"))?;
            writeln!(file, "{manifest}").and_then(|()| file.flush())?;
        }
        Ok(sync_tool)
    }

    pub fn with_binary(self, binary: &Path) -> Self {
        Self { binary: binary.to_string_lossy().into_owned(), ..self }
    }

    pub fn run_command(home: &Path, args: &[&str]) -> Result<Cost> {
        measure::run(home, &[&[env!("CARGO_BIN_EXE_chronicle")], args].concat(), &[0])
    }
}

impl SyncTool for Chronicle {
    fn name(&self) -> &'static str {
        self.name
    }

    fn maps_paths(&self) -> bool {
        true
    }

    fn directory(&self) -> &Path {
        &self.directory
    }

    fn get_sender_home(&self) -> &Path {
        &self.sender
    }

    fn send(&self) -> Result<Cost> {
        measure::run(&self.sender, &[&self.binary, "run"], &[0])
    }

    fn receive(&self) -> Result<Cost> {
        measure::run(&self.get_receiver_home(), &[&self.binary, "run"], &[0])
    }

    fn reset(&self) -> Result {
        let receiver = self.get_receiver_home();
        let mut directories =
            vec![self.get_remote_path(), self.sender.join(".local"), receiver.join(".local")];
        directories.extend(Agent::ALL.map(|agent| receiver.join(agent.get_session_directory())));
        for directory in directories.iter().filter(|directory| directory.exists()) {
            fs::remove_dir_all(directory)?;
        }
        create_remote(self)
    }
}

/// `add`, `commit`, `pull` and `push` on the session directories.
pub struct PlainGit {
    directory: PathBuf,
    sender: PathBuf,
    /// The session directories that exist, because `git add` fails on a missing path.
    tracked: Vec<&'static str>,
}

impl PlainGit {
    pub fn new(scratch: &Path, sender: &Path, ssh: Option<&str>) -> Result<Self> {
        let directories = Agent::ALL.map(Agent::get_session_directory).into_iter();
        let tracked = directories.filter(|directory| sender.join(directory).exists()).collect();
        let sync_tool = Self { directory: scratch.join("git"), sender: sender.into(), tracked };
        let url = create_homes_and_remote(&sync_tool, ssh)?;
        for home in [sender, &sync_tool.get_receiver_home()] {
            run_git(home, &["init"])?;
            run_git(home, &["remote", "add", "origin", &url])?;
            run_git(home, &["config", "core.sshCommand", ssh.unwrap_or("ssh")])?;
        }
        Ok(sync_tool)
    }

    fn commit(&self, home: &Path) -> Result<Cost> {
        let added = run_git(home, &[&["add"], &self.tracked[..]].concat())?;
        // With nothing to commit, git exits with 1.
        let commit = ["git", "commit", "--quiet", "--untracked-files=no", "--message=sync"];
        Ok(added.combine(measure::run(home, &commit, &[0, 1])?))
    }

    fn sync(&self, home: &Path) -> Result<Cost> {
        Ok(self.commit(home)?.combine(run_git(home, PULL)?).combine(run_git(home, PUSH)?))
    }
}

const PULL: &[&str] = &["pull", "--quiet", "origin", "main"];
const PUSH: &[&str] = &["push", "--quiet", "origin", "main"];

fn run_git(home: &Path, args: &[&str]) -> Result<Cost> {
    measure::run(home, &[&["git"], args].concat(), &[0])
}

impl SyncTool for PlainGit {
    fn name(&self) -> &'static str {
        "plain git"
    }

    fn maps_paths(&self) -> bool {
        false
    }

    fn directory(&self) -> &Path {
        &self.directory
    }

    fn get_sender_home(&self) -> &Path {
        &self.sender
    }

    fn send(&self) -> Result<Cost> {
        self.sync(&self.sender)
    }

    fn receive(&self) -> Result<Cost> {
        self.sync(&self.get_receiver_home())
    }

    fn push_initial(&self) -> Result<Cost> {
        Ok(self.commit(&self.sender)?.combine(run_git(&self.sender, PUSH)?))
    }

    fn pull_initial(&self) -> Result<Cost> {
        run_git(&self.get_receiver_home(), PULL)
    }
}
