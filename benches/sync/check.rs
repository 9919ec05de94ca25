//! Verifies that the receiver has all of the sender's files.

use memchr::memmem;
use rayon::prelude::*;

use crate::rehome::HomeMapper;
use crate::sync_tools::SyncTool;
use crate::{Result, files};

/// Fails unless the receiver of `sync_tool` has the sender's files, identical except for paths.
pub fn verify_received_files(sync_tool: &dyn SyncTool) -> Result {
    let home = sync_tool.get_sender_home();
    let (name, receiver, maps_paths) =
        (sync_tool.name(), sync_tool.get_receiver_home(), sync_tool.maps_paths());
    let (sent, received) = (files::list_agent_files(home)?, files::list_agent_files(&receiver)?);
    if sent.len() != received.len() {
        return Err(format!("{name} turned {} files into {}", sent.len(), received.len()).into());
    }
    let unmapped = format!("\"cwd\":\"{}/", home.display());
    sent.par_iter().try_for_each(|(agent, original)| {
        let new_home = if maps_paths { &receiver } else { home };
        let copy = HomeMapper::new(*agent, home, new_home).map_path(original.strip_prefix(home)?);
        // Maps the copy back to the original, because signed text must keep its original paths.
        let reverse_mapper = HomeMapper::new(*agent, new_home, home);
        let fail = |problem| Err(format!("{name} {problem} {}", original.display()).into());
        let mut copied = files::read_lines(&receiver.join(copy))?;
        for line in files::read_lines(original)? {
            let copied = copied.next().transpose()?.unwrap_or_default();
            // A history from `--home` may contain text that matches a secret rule.
            let is_redacted = maps_paths && memmem::find(&copied, b"[REDACTED:").is_some();
            if reverse_mapper.map_text(&copied) != line? && !is_redacted {
                return fail("changed or dropped a line of");
            }
            if maps_paths && memmem::find(&copied, unmapped.as_bytes()).is_some() {
                return fail("did not map the paths in");
            }
        }
        copied.next().map_or(Ok(()), |_| fail("added lines to"))
    })
}
