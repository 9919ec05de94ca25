//! Properties of the canonical form, on seeded random bytes that contain many paths and markers.

use std::path::Path;

use chronicle::agents::{self, Agent};
use chronicle::canonical::{
    ComparableLine, FileLocation, Home, LineComparer, Mapper, Record, Syntax,
};
use chronicle::digest::compute_digest;
use chronicle::manifest::{AgentConfig, AgentKind, Environment, Level};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

const HOMES: [&str; 5] = ["/Users/alice", "/home/al", "/home/josé é", "/h/q\"\\", "/{{SYNC_HOME}}"];
const ID: &str = "0d1a1160-6bfe-41b6-afb2-379afb9f0a74";

struct Machine {
    home: Home,
    agent: Box<dyn Agent>,
    directory: String,
}

impl Machine {
    fn new(kind: AgentKind, home: &str) -> Self {
        let env = Environment::from_vars([("HOME", home)]).unwrap();
        let agent = agents::create_agent(
            &AgentConfig { name: kind.name().into(), kind, root: None, declaration: None },
            &env,
        );
        Self {
            home: Home::new(Path::new(home)),
            directory: agent.derive_directory_name(&format!("{home}/app")),
            agent,
        }
    }

    fn create_mapper(&self, syntax: Syntax) -> Mapper<'_> {
        let location = FileLocation {
            sessions: self.agent.get_session_directory(),
            directory: &self.directory,
            session: Some(ID),
        };
        Mapper::new(&self.home, self.agent.get_schema(), &location, syntax)
    }

    fn canonicalize_record(&self, bytes: &[u8], level: Level, syntax: Syntax) -> Vec<u8> {
        let mut output = Vec::new();
        self.create_mapper(syntax).canonicalize_record(
            &Record::scan(bytes, self.agent.get_schema()),
            level,
            &mut output,
        );
        output
    }

    fn render_record(&self, canonical: &[u8], syntax: Syntax) -> Vec<u8> {
        let mut output = Vec::new();
        self.create_mapper(syntax).render_record(canonical, &mut output);
        output
    }
}

fn generate_bytes() -> impl Strategy<Value = Vec<u8>> {
    let syntax = "{ } [ ] \" : , \\ \\n \\u00e9 \\ud83d / - file:// {{ }} {{SYNC_ {{SYNC_HOME}} \
        {{SYNC_LITERAL}} HOME}} {\"sessionId\":\" \"cwd\":\" \"type\":\"thinking\" \"} /app \
        /.claude/projects /.pi/agent/sessions /-Users-alice /-Users-alice-app /--home-al-app-- \
        /home/jos%C3%A9%20%C3%A9";
    let fragments: Vec<_> =
        syntax.split(' ').chain(HOMES).chain([" ", ID]).map(Vec::from).collect();
    let fragment =
        prop_oneof![4 => select(fragments), 1 => prop::collection::vec(any::<u8>(), 0..4)];
    prop::collection::vec(fragment, 0..24).prop_map(|fragments| fragments.concat())
}

fn generate_level() -> impl Strategy<Value = Level> {
    select(&[Level::Paths, Level::Fields, Level::Text][..])
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn round_trip_preserves_arbitrary_bytes(
        bytes in generate_bytes(),
        kind in select(&AgentKind::ALL[..]),
        home in select(&HOMES[..]),
        level in generate_level(),
        syntax in select(&[Syntax::Json, Syntax::Text][..]),
    ) {
        let machine = Machine::new(kind, home);
        prop_assert_eq!(machine.render_record(&machine.canonicalize_record(&bytes, level, syntax), syntax), bytes);
    }

    #[test]
    fn line_without_id_compares_equal_on_every_machine(
        words in prop::collection::vec(select(&["fix", "@", "@/app/x.rs", "(@)", "/etc/hosts", "a/b", "file://@/x", "\\n@"][..]), 0..8),
        kind in select(&AgentKind::ALL[..]),
        homes in [select(&HOMES[..2]), select(&HOMES[..3])],
        level in generate_level(),
    ) {
        let [writer, reader] = homes.map(|home| Machine::new(kind, home));
        let line = format!(r#"{{"cwd":"@/app","text":"{}"}}"#, words.join(" ")).replace('@', homes[0]);
        let rendered = reader.render_record(&writer.canonicalize_record(line.as_bytes(), level, Syntax::Json), Syntax::Json);
        let parse = |machine: &Machine, line| ComparableLine::new(&machine.canonicalize_record(line, Level::Text, Syntax::Json));
        let writer_id = ("writer".to_owned(), compute_digest([b"writer", homes[0].as_bytes()]));
        let comparer = LineComparer { writers: [writer_id].into(), ..LineComparer::default() };
        prop_assert!(comparer.is_same_line(&parse(&writer, line.as_bytes()), &parse(&reader, &rendered)));
    }

    #[test]
    fn preserves_signed_thinking_blocks(
        thinking_fragments in prop::collection::vec(select(&["/Users/alice", " ", "/app", "{{SYNC_HOME}}", "\\\"", "}"][..]), 0..8),
        kind in select(&[AgentKind::Claude, AgentKind::Pi][..]),
    ) {
        let block = format!(r#"{{"thinking":"{}","type":"thinking"}}"#, thinking_fragments.concat());
        let line = |home: &str| format!(r#"{{"content":[{block},{{"text":"{home}"}}]}}"#).into_bytes();
        let canonical = Machine::new(kind, HOMES[0]).canonicalize_record(&line(HOMES[0]), Level::Text, Syntax::Json);
        prop_assert_eq!(Machine::new(kind, HOMES[1]).render_record(&canonical, Syntax::Json), line(HOMES[1]));
    }
}

/// Stored history contains these names, so a rename in the code must not change them.
#[test]
fn marker_names_are_stable() {
    let machine = Machine::new(AgentKind::Claude, "/Users/alice");
    let cases = [
        ("{{SYNC_HOME}}", "/Users/alice"),
        ("{{SYNC_HOME:folder}}", "-Users-alice"),
        ("{{SYNC_SESSIONS}}", "/Users/alice/.claude/projects"),
        ("{{SYNC_DIR}}", "/Users/alice/.claude/projects/-Users-alice-app"),
        ("{{SYNC_FOLDER}}", "-Users-alice-app"),
        ("{{SYNC_SESSION}}", ID),
    ];
    for (marker, expected) in cases {
        let rendered = machine.render_record(marker.as_bytes(), Syntax::Text);
        assert_eq!(String::from_utf8(rendered).unwrap(), expected, "{marker}");
    }
}
