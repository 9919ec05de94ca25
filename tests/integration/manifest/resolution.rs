//! The configuration that a valid manifest resolves to.

use chronicle::manifest::AgentKind;
use serde_json::json;

use crate::manifest::{create_blank_machine, create_machine_with_manifest, list_names};

#[test]
fn uses_defaults_for_missing_or_empty_manifest() {
    let defaults = create_blank_machine().load_config();
    assert_eq!(list_names(&defaults["agents"]), AgentKind::ALL.map(AgentKind::name));
    assert_eq!(defaults["remotes"], json!([]));
    assert_eq!(defaults["level"], "text");
    assert_eq!(
        defaults["materialize"],
        json!({ "max_age": null, "max_per_project": null, "projects": null })
    );

    let sections = "remotes:\nagents:\n  pi:\ntokens:\nexclude:\nmaterialize:\nmachines:\n  a:\n";
    for text in ["", "\u{feff}", "# nothing yet\n", "---\n", "{}", sections] {
        let machine = create_machine_with_manifest(text);
        let config = machine.load_config();
        assert_eq!(list_names(&config["agents"]), AgentKind::ALL.map(AgentKind::name), "{text:?}");
        for key in ["machine", "remotes", "tokens", "level", "exclude", "materialize"] {
            assert_eq!(config[key], defaults[key], "{text:?}");
        }
    }
}

#[test]
fn parses_equivalent_yaml_syntaxes_identically() {
    let plain = "remotes:\n  a:\n    url: host:x\n  b:\n    url: host:x\n";
    for text in [
        plain.to_owned(),
        format!("\u{feff}{}", plain.replace('\n', "\r\n")),
        format!("%YAML 1.1\n---\n{plain}...\n"),
        "{\n\t\"remotes\": {\"a\": {\"url\": \"host:x\"}, \"b\": {\"url\":\"host:x\",\"branch\":null}}}".into(),
        "remotes: { a: &same { url: 'host:x' }, b: *same }".into(),
        "remotes: { a: &same { url: 'host:x' }, b: { <<: *same } }".into(),
    ] {
        let remotes = &create_machine_with_manifest(&text).load_config()["remotes"];
        assert_eq!(list_names(remotes), ["a", "b"], "{text}");
        assert_eq!([&remotes[0]["url"], &remotes[1]["url"]], ["host:x"; 2], "{text}");
    }
}

#[test]
fn accepts_level_as_name_or_number() {
    for (written, level) in [("1", "paths"), ("2.0", "fields"), ("3", "text"), ("paths", "paths")] {
        let machine =
            create_machine_with_manifest(format!("canonicalization: {{ level: {written} }}"));
        assert_eq!(machine.load_config()["level"], level);
    }
}

#[test]
fn expands_and_normalizes_paths() {
    let machine = create_machine_with_manifest(
        r#"
tokens: { A: ~/code/./old/../new//, B: $CODE/x, C: "${UNSET:-/srv}/$$y" }
remotes: { disk: { url: ~/sessions.git/, token_file: ~/token } }
agents: { work: { kind: claude, root: $HOME/.work } }
"#,
    )
    .with_variable("CODE", "/opt/é code");
    let config = machine.load_config();
    let tokens =
        json!({ "A": machine.format_path("code/new"), "B": "/opt/é code/x", "C": "/srv/$y" });
    assert_eq!(config["tokens"], tokens);
    assert_eq!(config["remotes"][0]["url"], machine.format_path("sessions.git"));
    assert_eq!(config["remotes"][0]["token_file"], machine.format_path("token"));
    assert_eq!(config["agents"][AgentKind::ALL.len()]["root"], machine.format_path(".work"));
}

#[test]
fn applies_override_per_key_on_matching_machine() {
    let machine = create_machine_with_manifest(
        r#"
machine: Laptop
remotes: { origin: { url: "host:x", branch: shared } }
tokens: { A: $ONLY_ON_THE_DESKTOP, B: /b }
exclude: [/one]
materialize: { max_age: 90d, max_per_project: 5 }
machines:
  LAPTOP:
    remotes: { origin: { branch: own } }
    agents: { pi: { enabled: false } }
    tokens: { A: /a }
    exclude: [/two]
    materialize: { max_per_project: 7.0 }
  desktop:
    tokens: { B: $ONLY_ON_THE_DESKTOP }
"#,
    );
    let config = machine.load_config();
    assert_eq!([&config["remotes"][0]["url"], &config["remotes"][0]["branch"]], ["host:x", "own"]);
    assert!(
        list_names(&config["agents"]).contains(&"claude")
            && !list_names(&config["agents"]).contains(&"pi")
    );
    assert_eq!(config["tokens"], json!({ "A": "/a", "B": "/b" }));
    assert_eq!(config["exclude"], json!(["/one", "/two"]));
    assert_eq!(
        config["materialize"],
        json!({ "max_age": "90d", "max_per_project": 7, "projects": null })
    );
}

#[test]
fn selects_override_by_host_name() {
    let host = gethostname::gethostname().into_string().unwrap();
    let short = host.split('.').next().unwrap();
    for key in [host.clone(), short.to_uppercase()] {
        let config =
            create_machine_with_manifest(format!("machines: {{ '{key}': {{ exclude: [/x] }} }}"))
                .load_config();
        assert_eq!(config["machine"], short);
        assert_eq!(config["exclude"], json!(["/x"]));
    }
}

#[test]
fn override_adds_roots_and_filters_and_replaces_materialized_projects() {
    let machine = create_machine_with_manifest(
        "
machine: a
projects: { roots: [~/src] }
materialize: { projects: [/x] }
remotes: { work: { url: /r, include: [/x], exclude: [/y] } }
machines:
  a:
    projects: { roots: [/srv] }
    materialize: { projects: [github.com/acme/**] }
    remotes: { work: { exclude: [/z] } }
",
    );
    let config = machine.load_config();
    assert_eq!(config["projects"]["roots"], json!([machine.format_path("src"), "/srv"]));
    assert_eq!(config["materialize"]["projects"], json!(["github.com/acme/**"]));
    assert_eq!(config["remotes"][0]["include"], json!(["/x"]));
    assert_eq!(config["remotes"][0]["exclude"], json!(["/y", "/z"]));
}
