//! Reads and replaces chronicle's line in the user's crontab.

use std::io::{Seek, Write};
use std::process::Stdio;

use super::program::run_program;
use crate::error::{Context, Result};

/// The suffix that identifies chronicle's line.
pub const TAG: &str = " # chronicle schedule";

/// Returns the user's crontab. Only a crontab that is known to be missing is treated as empty,
/// because the result is written back.
fn read_crontab() -> Result<Vec<u8>> {
    run_program(&["crontab", "-l"], Stdio::null()).or_else(|error| {
        let is_absent = error.message.contains("no crontab")
            || (error.message.contains("can't open") && error.message.contains("No such file"));
        if is_absent { Ok(Vec::new()) } else { Err(error) }
    })
}

fn is_own(line: &[u8]) -> bool {
    line.trim_ascii_end().ends_with(TAG.as_bytes()) && !line.trim_ascii_start().starts_with(b"#")
}

pub fn find_own_line() -> Result<Option<String>> {
    let crontab = read_crontab()?;
    let line = crontab.split(|byte| *byte == b'\n').find(|line| is_own(line));
    Ok(line.map(|line| String::from_utf8_lossy(line).into_owned()))
}

/// Replaces chronicle's line with `line`, or removes it. Other lines are kept byte for byte.
pub fn set_line(line: Option<&str>) -> Result<()> {
    let old = read_crontab()?;
    let others = old.split_inclusive(|byte| *byte == b'\n').filter(|line| !is_own(line));
    let mut new = others.collect::<Vec<_>>().concat();
    if let Some(line) = line {
        if new.last().is_some_and(|last| *last != b'\n') {
            new.push(b'\n');
        }
        new.extend(format!("{line}\n").bytes());
    }
    let input = tempfile::tempfile().and_then(|mut file| {
        file.write_all(&new)?;
        file.rewind().map(|()| file)
    });
    run_program(&["crontab", "-"], input.context(|| "cannot write a temporary file")?.into())
        .map(drop)
}
