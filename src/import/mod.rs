//! Imports external history into the archive: a backup, a repository of geekmuse/chronicle, or one
//! session from a file.

mod geekmuse;
mod home;
mod importer;
mod layout;
mod outline;
mod patch;
mod session;
mod source;
mod summary;

use std::path::{Path, PathBuf};

use self::importer::Importer;
pub use self::session::{SessionEnd, SessionImport};
use self::source::Source;
pub use self::source::SourceKind;
pub use self::summary::Summary;
use crate::canonical::Home;
use crate::error::Result;
use crate::manifest::{Config, Environment};
use crate::outcome::Outcome;
use crate::scratch::ScratchDirectory;
use crate::workspace::Workspace;

/// External history that has been located but not yet archived.
pub struct Import {
    source: Source,
    /// The home directory in which the history was written.
    home: PathBuf,
    is_home_inferred: bool,
    scratch: ScratchDirectory,
}

impl Import {
    /// Locates the history at the absolute `path`. If `old_home` is `None`, the home is inferred.
    pub fn find_history(
        config: &Config,
        env: &Environment,
        path: &Path,
        old_home: Option<&Path>,
        outcome: &mut Outcome,
    ) -> Result<Self> {
        let scratch = ScratchDirectory::create(env)?;
        let source = Source::find_source(config, env, path, scratch.get_path(), outcome)?;
        let home = match (old_home, source.kind) {
            (Some(home), _) => home.components().collect(),
            (None, SourceKind::Backup) => home::infer_home(&source)?,
            (None, _) => env.home().to_owned(),
        };
        let is_home_inferred = old_home.is_none() && source.kind == SourceKind::Backup;
        Ok(Self { source, home, is_home_inferred, scratch })
    }

    /// Archives the content that the archive lacks. The archive should already contain this
    /// machine's files and the remotes' segments, so that their bytes take precedence.
    pub fn archive_files(self, mut workspace: Workspace, outcome: &mut Outcome) -> Result<Summary> {
        if self.home != workspace.env.home() {
            // `Home::new` would resolve this machine's symbolic links, which the old machine may
            // not have had.
            let path = self.home.to_string_lossy().into_owned();
            workspace.machine.home = Home { real: path.clone(), link: path };
        }
        let mut summary = Summary::new(self.source.kind, self.home, self.is_home_inferred);
        let importer = Importer::new(
            &workspace,
            self.source.kind,
            self.scratch.get_path(),
            &mut summary,
            outcome,
        );
        let result = importer.import_source(&self.source);
        workspace.progress.finish_operation();
        result?;
        summary.imported.sort();
        summary.imported.dedup();
        Ok(summary)
    }
}
