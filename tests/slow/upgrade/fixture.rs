//! Packs a test environment into an archive, and unpacks it at another path.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::agent::Agent::{Claude, Cursor, Declared};
use crate::support::environment::TestEnvironment;
use crate::support::files::{list_files_recursively, read, read_text, replace, write};
use crate::support::get_project_file;
use crate::support::machine::Machine;

/// The file that stores the environment's root path at the time of packing.
const ROOT_FILE: &str = "root.txt";
/// The private key that all machines share. It was generated only for these fixtures.
const KEY_FILE: &str = "key.txt";

#[derive(Clone, Copy, PartialEq)]
pub enum Protection {
    Plain,
    Encrypted,
}

pub struct Fixture {
    pub test_env: TestEnvironment,
    pub laptop: Machine,
    pub desktop: Machine,
}

impl Protection {
    fn get_archive_path(self) -> PathBuf {
        let name = if self == Self::Plain { "plain" } else { "encrypted" };
        get_project_file(&format!("tests/slow/upgrade/fixtures/format-1-{name}.tar.gz"))
    }
}

impl Fixture {
    /// Creates two machines without any history.
    pub fn create(protection: Protection) -> Self {
        let test_env = TestEnvironment::new();
        if protection == Protection::Encrypted {
            run_program(test_env.root(), "age-keygen", &["-o", KEY_FILE]);
        }
        Self::write_manifest(test_env, protection)
    }

    pub fn pack_fixture(&self, protection: Protection) {
        let root = self.test_env.root();
        write(&root.join(ROOT_FILE), root.to_str().unwrap());
        let archive = protection.get_archive_path();
        fs::create_dir_all(archive.parent().unwrap()).unwrap();
        run_program(root, "tar", &["--exclude=./bin", "-czf", archive.to_str().unwrap(), "."]);
    }

    /// Unpacks a fixture, and replaces the old path in the agents' files and their names.
    pub fn unpack_fixture(protection: Protection) -> Self {
        let test_env = TestEnvironment::new();
        let root = test_env.root().to_owned();
        let archive = protection.get_archive_path();
        run_program(&root, "tar", &["--no-same-owner", "-xzf", archive.to_str().unwrap()]);
        // Skips the UUIDs that the fixture already contains.
        for _ in 0..1000 {
            test_env.generate_uuid();
        }

        let fixture = Self::write_manifest(test_env, protection);
        let old_root = read_text(&root.join(ROOT_FILE));
        for machine in [&fixture.laptop, &fixture.desktop] {
            let old_home = Path::new(&old_root).join(machine.home.strip_prefix(&root).unwrap());
            for agent in [Claude, Cursor, Declared] {
                let directory = machine.resolve_path(agent.get_default_directory());
                for path in list_files_recursively(&directory) {
                    write(&path, replace(&read(&path), &old_root, root.to_str().unwrap()));
                }
                for project in [crate::upgrade::scenario::PROJECT, "old"] {
                    let locate = |home: &Path| {
                        let name = agent.derive_directory_name(&home.join(project));
                        directory
                            .join(agent.get_session_directory())
                            .join(name.split('/').next().unwrap())
                    };
                    if locate(&old_home).exists() {
                        fs::rename(locate(&old_home), locate(&machine.home)).unwrap();
                    }
                }
            }
        }
        fixture
    }

    /// Adds a machine that has only a manifest.
    pub fn add_machine(test_env: &TestEnvironment, protection: Protection) -> Machine {
        create_machine(test_env, "server", "srv/carol", protection)
    }

    fn write_manifest(test_env: TestEnvironment, protection: Protection) -> Self {
        let laptop = create_machine(&test_env, "laptop", "Users/alice", protection);
        let desktop = create_machine(&test_env, "desktop", "home/bob", protection);
        Self { test_env, laptop, desktop }
    }
}

fn create_machine(
    test_env: &TestEnvironment,
    name: &str,
    home: &str,
    protection: Protection,
) -> Machine {
    let machine = test_env.create_machine(name, home).with_agent(Declared);
    if protection == Protection::Encrypted {
        let key_path = test_env.root().join(KEY_FILE);
        let key = read_text(&key_path);
        let recipient = key.lines().find_map(|line| line.strip_prefix("# public key: ")).unwrap();
        let identity = key_path.display();
        machine.configure(&format!(
            "encryption: {{ recipients: [{recipient}], identity: {identity} }}"
        ));
    }
    machine
}

fn run_program(directory: &Path, program: &str, arguments: &[&str]) {
    let output = Command::new(program).args(arguments).current_dir(directory).output().unwrap();
    assert!(output.status.success(), "{output:?}");
}
