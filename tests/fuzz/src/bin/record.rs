//! Fuzzes the scanner, the mapper and the line identity with arbitrary bytes as a transcript line.

#![no_main]

use std::path::Path;

use chronicle::agents::{self, Agent, AgentSchema};
use chronicle::canonical::{FileLocation, Home, Mapper, Record, Syntax, compute_text_identity};
use chronicle::manifest::{AgentConfig, AgentKind, Environment, Level};
use serde_json::{Map, Value};

/// The home directory and session id of the sample history that seeds this target.
const HOME: &str = "/Users/alice";
const SESSION: &str = "0d1a1160-6bfe-41b6-afb2-379afb9f0a74";

thread_local! {
    static AGENTS: Vec<(&'static dyn AgentSchema, [Mapper<'static>; 2])> =
        AgentKind::ALL.into_iter().map(create_mappers).collect();
}

fn create_mappers(kind: AgentKind) -> (&'static dyn AgentSchema, [Mapper<'static>; 2]) {
    let env = Environment::from_vars([("HOME", HOME)]).unwrap();
    let config = AgentConfig { name: kind.name().into(), kind, root: None, declaration: None };
    let agent: &dyn Agent = Box::leak(agents::create_agent(&config, &env));
    let directory = agent.derive_directory_name(&format!("{HOME}/dev/my_app.v2")).leak();
    let location =
        FileLocation { sessions: agent.get_session_directory(), directory, session: Some(SESSION) };
    let mapper =
        |syntax| Mapper::new(&Home::new(Path::new(HOME)), agent.get_schema(), &location, syntax);
    (agent.get_schema(), [Syntax::Json, Syntax::Text].map(mapper))
}

fn check_line(line: &[u8], schema: &dyn AgentSchema, mapper: &Mapper, level: Level) {
    let record = Record::scan(line, schema);
    let (mut canonical, mut rendered) = (Vec::new(), Vec::new());
    mapper.canonicalize_record(&record, level, &mut canonical);
    mapper.render_record(&canonical, &mut rendered);
    assert_eq!(rendered, line, "the round trip changed the line");

    let terminated = [&canonical[..], b"\r\n"].concat();
    assert_eq!(compute_text_identity(&terminated), compute_text_identity(&canonical));

    if let Some(title) = schema.read_metadata(&record).title {
        assert!(!title.text.contains('\n'), "the title contains a newline");
    }
    if serde_json::from_slice::<Map<String, Value>>(line).is_ok() {
        assert!(record.is_complete_json(), "serde_json accepts a line that the scanner rejects");
    }
}

libfuzzer_sys::fuzz_target!(|line: &[u8]| {
    let level = [Level::Paths, Level::Fields, Level::Text][line.len() % 3];
    AGENTS.with(|agents| {
        for (schema, mappers) in agents {
            check_line(line, *schema, &mappers[line.len() / 3 % 2], level);
        }
    });
});
