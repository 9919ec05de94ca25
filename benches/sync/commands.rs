//! Measurements of chronicle alone, for which plain git has no counterpart.

use std::fs;
use std::io::Write;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use fastrand::Rng;
use serde_json::json;

use crate::files::{self, Agent};
use crate::measure::measure_after_flush;
use crate::session::Session;
use crate::sync_tools::{Chronicle, SyncTool};
use crate::{Result, check, report};

const STAGES: [&str; 6] = ["discover", "canonicalize", "merge", "commit", "push", "materialize"];

/// Times each stage of a first sync on both sides, and then the other commands.
pub fn run_benchmark(chronicle: &Chronicle) -> Result {
    let (sender, receiver) = (chronicle.get_sender_home(), &*chronicle.get_receiver_home());
    let time = |label: &str, home: &Path, args: &[&str]| {
        measure_after_flush(|| Chronicle::run_command(home, args))
            .map(|cost| report::print_cost(label, cost))
    };
    for (side, home) in [("sender", sender), ("receiver", receiver)] {
        STAGES.iter().try_for_each(|stage| {
            time(&format!("{side}: {stage}"), home, &["run", "--stage", stage])
        })?;
    }
    for args in [&["status"][..], &["list"], &["verify"], &["verify", "--remote"]] {
        time(&args.join(" "), receiver, args)?;
    }
    let (_, removed) = files::list_agent_files(receiver)?
        .into_iter()
        .find(|(agent, _)| *agent == Agent::Claude)
        .ok_or("no session")?;
    fs::remove_file(&removed)?;
    time(
        "restore ID",
        receiver,
        &["restore", &removed.file_stem().unwrap_or_default().to_string_lossy()],
    )?;
    Agent::ALL
        .iter()
        .try_for_each(|agent| fs::remove_dir_all(receiver.join(agent.get_session_directory())))?;
    time("restore --all", receiver, &["restore", "--all"])?;
    check::verify_received_files(chronicle)?;

    let importer = chronicle.directory().join("dave");
    fs::create_dir(&importer)?;
    let backup = sender.to_string_lossy();
    time("import", &importer, &["import", &backup, "--home", &backup])
}

/// Syncs after each of 150 turns that contain the same image.
pub fn measure_repeated_images(chronicle: &Chronicle, seed: u64) -> Result {
    let (mut rng, mut image) = (Rng::with_seed(seed), vec![0; 1 << 20]);
    rng.fill(&mut image);
    let source =
        json!({"type": "base64", "media_type": "image/png", "data": BASE64_STANDARD.encode(image)});
    let project = format!("{}/app", chronicle.get_sender_home().display());
    let mut session = Session::start(Agent::Claude, project, jiff::Timestamp::UNIX_EPOCH, rng);
    let mut file = files::create(&chronicle.get_sender_home().join(session.build_header().0))?;
    for _ in 0..150 {
        let mut turn = session.build_prompt("Look again");
        turn["message"]["content"] = json!([{"type": "image", "source": source}]);
        writeln!(file, "{turn}").and_then(|()| file.flush())?;
        chronicle.send()?;
    }
    chronicle.receive()?;
    check::verify_received_files(chronicle)?;
    let [session, remote] =
        [file.get_ref().metadata()?.len(), files::measure_size(&chronicle.get_remote_path())?]
            .map(report::format_bytes);
    println!("a session of {session} arrived, through a remote of {remote}");
    Ok(())
}
