//! Tests of the manifest and its commands, which run the real binary in a temporary home directory.

mod commands;
mod exclude;
mod location;
mod resolution;
mod validation;

use std::path::Path;

use chronicle::manifest::{Config, Environment};
use serde_json::Value;

use crate::support::environment::TestEnvironment;
use crate::support::machine::{MANIFEST, Machine};

fn create_blank_machine() -> Machine {
    create_blank_machine_at("home")
}

/// Creates a machine whose `HOME` has a trailing slash, which resolved paths must not contain.
fn create_blank_machine_at(home: &str) -> Machine {
    let machine = TestEnvironment::new().create_blank_machine("laptop", home);
    let home = format!("{}/", machine.home.display());
    machine.with_variable("HOME", home)
}

fn create_machine_with_manifest(text: impl AsRef<[u8]>) -> Machine {
    let machine = create_blank_machine();
    machine.write(MANIFEST, text);
    machine
}

impl Machine {
    #[track_caller]
    fn load_config(&self) -> Value {
        self.run_json(&["config"], 0)
    }

    #[track_caller]
    fn get_validation_error(&self) -> String {
        self.run(&["validate"], 2).stderr
    }

    /// Returns whether `manifest` excludes `dir`. Uses the library, because no command reports only
    /// this.
    fn is_excluded(&self, manifest: &str, dir: &str) -> bool {
        let env = Environment::from_vars(self.vars.clone()).unwrap();
        let config = Config::parse(manifest, Path::new("test.yaml"), &env).unwrap();
        config.exclude.matches(&self.home.join(dir))
    }
}

fn list_names(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|item| item["name"].as_str().unwrap()).collect()
}
