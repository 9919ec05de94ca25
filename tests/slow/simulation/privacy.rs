//! Changes machine names, symlinks, homes, clocks and patterns, and checks that no excluded session
//! is published, and that the personal remote gets nothing of a work project.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::thread;

use serde_json::{Value, json};

use crate::support::agent::Agent;
use crate::support::environment::TestEnvironment;
use crate::support::machine::{Machine, STATE};
use crate::support::memory::write_memory;

/// The directories in the home that contain projects. The first is a symlink to a volume.
const DIRECTORIES: [&str; 3] = ["clients", "diary", "dev"];
const LINK_INDEX: usize = 0;
/// The name of the work repository's clones. Every project below the symlink is work too.
const WORK_CLONE: &str = "payroll";
const WORK_PATTERNS: [&str; 3] =
    ["github.com/acme/**", "git@github.com:ACME/*", "https://github.com/acme/payroll.git"];

/// How the personal remote's filter rejects the work repository.
#[derive(Debug, Default)]
struct Filter {
    pattern_index: usize,
    uses_include: bool,
    /// The machine whose override has the filter, or `None` for the shared settings.
    machine_name: Option<String>,
}

/// The scope of a directory's `exclude` pattern in the manifest.
#[derive(Clone, Debug, PartialEq)]
enum Pattern {
    Absent,
    Global,
    Override { machine_name: String },
}

struct ExpectedSession {
    text: String,
    id: String,
    directory_index: usize,
    is_in_work_clone: bool,
    /// Whether a run happened while no pattern matched the session.
    is_published: bool,
    is_archived: bool,
    /// Whether the project's path disappeared before a run could determine its repository.
    is_undetermined: bool,
}

struct PrivacySimulation {
    seed: u64,
    rng: fastrand::Rng,
    test_env: TestEnvironment,
    machine: Machine,
    changes_clock: bool,
    patterns: [Pattern; 3],
    filter: Filter,
    sessions: Vec<ExpectedSession>,
    /// The target of the symlink, which need not be mounted.
    volume: PathBuf,
    log: Vec<String>,
}

type Step = fn(&mut PrivacySimulation);

/// Each step with its weight.
const STEPS: [(usize, Step); 10] = [
    (6, PrivacySimulation::start_session),
    (5, PrivacySimulation::run),
    (2, PrivacySimulation::toggle_pattern),
    (2, PrivacySimulation::change_filter),
    (2, PrivacySimulation::rename_machine),
    (2, PrivacySimulation::remove_state),
    (1, PrivacySimulation::move_home),
    (1, PrivacySimulation::eject_volume),
    (1, PrivacySimulation::remove_link),
    (2, PrivacySimulation::link_new_volume),
];

pub fn run_simulation(seed: u64, step_count: usize, changes_clock: bool) {
    let test_env = TestEnvironment::new();
    let machine = test_env.create_machine("laptop", "Users/alice");
    let override_pattern = Pattern::Override { machine_name: machine.name.clone() };
    let mut simulation = PrivacySimulation {
        seed,
        rng: fastrand::Rng::with_seed(seed),
        test_env,
        machine,
        changes_clock,
        patterns: [Pattern::Global, override_pattern, Pattern::Absent],
        filter: Filter::default(),
        sessions: Vec::new(),
        volume: PathBuf::new(),
        log: Vec::new(),
    };
    simulation.write_manifest();
    simulation.link_new_volume();

    let steps: Vec<Step> = STEPS.iter().flat_map(|&(weight, step)| vec![step; weight]).collect();
    for _ in 0..step_count {
        let step = *simulation.rng.choice(&steps).unwrap();
        step(&mut simulation);
    }
    simulation.run();

    // After all `exclude` patterns are removed, every session is published.
    simulation.patterns.fill(Pattern::Absent);
    simulation.filter.uses_include = false;
    simulation.write_manifest();
    simulation.run();
    let [work_text, personal_text] = simulation.read_filtered_remotes();
    for session in &simulation.sessions {
        if session.is_in_work_clone {
            assert!(work_text.contains(&session.text), "the work remote lacks {}", session.text);
        } else if !session.is_work() && !session.is_undetermined {
            assert!(
                personal_text.contains(&session.text),
                "the personal remote lacks {}",
                session.text
            );
        }
    }
}

impl ExpectedSession {
    fn is_work(&self) -> bool {
        self.is_in_work_clone || self.directory_index == LINK_INDEX
    }
}

impl PrivacySimulation {
    /// Runs chronicle, and asserts that the remote has exactly the sessions that are not excluded.
    fn run(&mut self) {
        let is_clock_ahead = self.changes_clock && self.rng.bool();
        self.log.push(format!("runs, with is_clock_ahead = {is_clock_ahead}"));
        if is_clock_ahead {
            self.machine.with_clock_ahead().sync();
        } else {
            self.machine.sync();
        }

        let published_text = self.test_env.get_remote().read_all_objects();
        for session in &mut self.sessions {
            session.is_archived = true;
            session.is_published |= self.patterns[session.directory_index] == Pattern::Absent;
            let is_on_remote = published_text.contains(&session.text);
            assert_eq!(is_on_remote, session.is_published, "{}", session.text);
        }
        self.check_filtered_remotes();
    }

    fn check_filtered_remotes(&self) {
        let [work_text, personal_text] = self.read_filtered_remotes();
        for name in ["acme", WORK_CLONE, "clients", "Volumes"] {
            assert!(!personal_text.contains(name), "the personal remote has `{name}`");
        }
        for session in &self.sessions {
            let other_text = if session.is_work() { &personal_text } else { &work_text };
            let has_session =
                other_text.contains(&session.text) || other_text.contains(&session.id);
            assert!(!has_session, "the wrong remote has {}", session.text);
        }
    }

    /// Returns the text of all objects on the work remote and on the personal remote.
    fn read_filtered_remotes(&self) -> [String; 2] {
        ["work.git", "personal.git"]
            .map(|name| self.test_env.get_named_remote(name).read_all_objects())
    }

    fn start_session(&mut self) {
        let directory_index = self.rng.usize(..DIRECTORIES.len());
        // Agents record the real path of their working directory.
        let directory = self.machine.resolve_path(DIRECTORIES[directory_index]);
        if directory_index != LINK_INDEX {
            fs::create_dir_all(&directory).unwrap();
        }
        let Ok(directory) = directory.canonicalize() else { return };
        let project = directory.join(self.rng.choice(["app", "site", WORK_CLONE]).unwrap());
        let is_in_work_clone = project.ends_with(WORK_CLONE);
        if is_in_work_clone && !project.exists() {
            let url = "git@github.com:acme/payroll.git";
            self.machine.create_clone(project.to_str().unwrap(), WORK_CLONE, url);
        }
        fs::create_dir_all(&project).unwrap();

        let agent = self.rng.choice([Agent::Claude, Agent::Pi, Agent::Codex]).unwrap();
        let text = format!("session-{}-text", self.sessions.len());
        self.log.push(format!("{} writes {text} in {}", agent.get_name(), project.display()));
        let session = self.machine.start_session(agent, project.to_str().unwrap(), &text);
        if agent == Agent::Claude {
            write_memory(&session, &format!("notes about {}\n", project.display()));
        }
        let id = session.id;
        self.sessions.push(ExpectedSession {
            text,
            id,
            directory_index,
            is_in_work_clone,
            is_published: false,
            is_archived: false,
            is_undetermined: false,
        });
        if is_in_work_clone {
            // The repository of a clone that is deleted before any run cannot be detected.
            self.run();
        }
    }

    fn change_filter(&mut self) {
        self.filter = Filter {
            pattern_index: self.rng.usize(..WORK_PATTERNS.len()),
            uses_include: self.rng.bool(),
            machine_name: self.rng.bool().then(|| self.machine.name.clone()),
        };
        self.log.push(format!("sets the filter to {:?}", self.filter));
        self.write_manifest();
        self.run();
    }

    fn toggle_pattern(&mut self) {
        // A new pattern cannot match sessions under a symlink that was removed.
        self.run();
        let index = self.rng.usize(..DIRECTORIES.len());
        self.patterns[index] = match self.patterns[index] {
            Pattern::Absent if self.rng.bool() => Pattern::Global,
            Pattern::Absent => Pattern::Override { machine_name: self.machine.name.clone() },
            _ => Pattern::Absent,
        };
        self.log.push(format!("sets the patterns to {:?}", self.patterns));
        self.write_manifest();
        self.run();
    }

    fn write_manifest(&self) {
        let list_globs = |scope: &Pattern| -> Vec<String> {
            let directories = DIRECTORIES.iter().zip(&self.patterns);
            let in_scope = directories.filter(|(_, pattern)| *pattern == scope);
            in_scope.map(|(directory, _)| format!("~/{directory}/**")).collect()
        };
        let mut overrides = json!({});
        for pattern in &self.patterns {
            if let Pattern::Override { machine_name } = pattern {
                overrides[machine_name] = json!({ "exclude": list_globs(pattern) });
            }
        }
        let get_url = |name| self.test_env.get_named_remote(name).path;
        let work_patterns = ["~/clients/**", WORK_PATTERNS[self.filter.pattern_index]];
        let mut remotes = json!({
            "origin": { "url": get_url("remote.git") },
            "work": { "url": get_url("work.git"), "include": work_patterns },
            "personal": { "url": get_url("personal.git") },
        });
        let personal = match &self.filter.machine_name {
            Some(machine_name) => &mut overrides[machine_name]["remotes"]["personal"],
            None => &mut remotes["personal"],
        };
        self.add_personal_filter(personal, work_patterns);
        let global_globs = list_globs(&Pattern::Global);
        let yaml = format!("remotes: {remotes}\nexclude: {global_globs:?}\nmachines: {overrides}");
        self.machine.write_manifest(&yaml);
    }

    fn add_personal_filter(&self, remote: &mut Value, [directory, repository]: [&str; 2]) {
        if self.filter.uses_include {
            remote["include"] = json!(["~/diary", "~/dev", format!("!{repository}")]);
            remote["exclude"] = json!([directory]);
        } else {
            remote["exclude"] = json!([directory, repository]);
        }
    }

    fn rename_machine(&mut self) {
        self.machine.name = format!("dhcp-{}", self.rng.u8(..3));
        self.log.push(format!("is renamed to {}", self.machine.name));
        self.write_manifest();
    }

    fn remove_state(&mut self) {
        self.log.push("loses its state".into());
        self.machine.remove_directory(STATE);
    }

    fn move_home(&mut self) {
        let parent = self.rng.choice(["Users", "home", "srv/accounts"]).unwrap();
        let home = format!("{parent}/user{}", self.log.len());
        self.log.push(format!("moves its home to {home}"));
        let moved_machine = self.test_env.create_blank_machine(&self.machine.name, &home);
        fs::rename(&self.machine.home, &moved_machine.home).unwrap();
        self.machine = moved_machine;
        for session in &mut self.sessions {
            session.is_undetermined |= !session.is_archived;
        }
    }

    fn eject_volume(&mut self) {
        self.log.push("ejects the volume".into());
        if self.volume.exists() {
            fs::remove_dir_all(&self.volume).unwrap();
        }
    }

    fn remove_link(&mut self) {
        self.log.push("removes the link".into());
        let link = self.machine.resolve_path(DIRECTORIES[LINK_INDEX]);
        if link.is_symlink() {
            fs::remove_file(link).unwrap();
        }
    }

    fn link_new_volume(&mut self) {
        self.remove_link();
        self.volume = self.test_env.root().join(format!("Volumes/disk{}", self.log.len()));
        self.log.push(format!("links to {}", self.volume.display()));
        fs::create_dir_all(&self.volume).unwrap();
        symlink(&self.volume, self.machine.resolve_path(DIRECTORIES[LINK_INDEX])).unwrap();
        // A symlink that is created and removed between two runs cannot be detected.
        self.run();
    }
}

impl Drop for PrivacySimulation {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("privacy failed with CHRONICLE_TEST_SEEDS={}, after these steps:", self.seed);
            for step in &self.log {
                eprintln!("  {step}");
            }
        }
    }
}
