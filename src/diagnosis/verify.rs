//! Verifies the history on a temporary copy of the repository, before any recovery or catalog
//! update.

use super::archive::{self, ArchiveScan};
use super::remote::FetchedRemote;
use super::{Damage, Fault, Verification, files};
use crate::error::{Context, Result};
use crate::manifest::{Config, Environment, Remote};
use crate::mode::Mode;
use crate::progress::Progress;
use crate::repository::Repository;
use crate::scratch::ScratchDirectory;
use crate::state::SyncedFiles;
use crate::store::Store;
use crate::workspace::Workspace;

/// Verifies the local history and a full fetch of each of `remotes`, without modifying either.
pub fn verify_archive(
    config: &Config,
    env: &Environment,
    remotes: &[&Remote],
    progress: &dyn Progress,
) -> Result<Verification> {
    let verified = verify_with_visitor(config, env, remotes, progress, |_, _| Ok(()));
    progress.finish_operation();
    Ok(verified?.0)
}

/// Verifies the history like [`verify_archive`], and calls `visit` with each fetched remote.
pub(super) fn verify_with_visitor(
    config: &Config,
    env: &Environment,
    remotes: &[&Remote],
    progress: &dyn Progress,
    visit: impl Fn(&Workspace, &FetchedRemote) -> Result<()>,
) -> Result<(Verification, ArchiveScan)> {
    let mut verification = Verification::default();
    verification.damage.extend(find_repository_damage(env)?);
    if !verification.damage.is_empty() {
        return Ok((verification, ArchiveScan::default()));
    }
    let mut workspace =
        Workspace::from_repository(config, env, Repository::open(env, Mode::Dry)?, progress);
    let mut archive_scan = archive::scan_archive(&workspace)?;
    verification.damage.extend(archive_scan.damage.drain(..));

    // The remaining checks use a catalog of the valid segments, because the stored state may be
    // wrong.
    let scratch = ScratchDirectory::create(env)?;
    workspace.repository.reset_state(scratch.get_path())?;
    archive_scan.catalog_valid_segments(workspace.repository.state())?;
    let inventory = &archive_scan.inventory;
    verification.segments = inventory.list_segments().count();
    verification.damage.extend(archive_scan.find_dropped_segments());
    verification.damage.extend(inventory.find_gaps(&workspace.instances));
    for instance in &workspace.instances {
        verification.damage.extend(archive::find_lost_files(&workspace, instance, inventory)?);
    }
    files::compare_files(&workspace, inventory, &mut verification)?;
    for remote in remotes {
        let checked =
            FetchedRemote::fetch_and_verify(&mut workspace, remote, inventory, &mut verification)
                .and_then(|fetched| fetched.map_or(Ok(()), |fetched| visit(&workspace, &fetched)));
        verification.failures.extend(checked.context(|| format!("remote `{}`", remote.name)).err());
    }
    Ok((verification, archive_scan))
}

/// Returns the damage that prevents the workspace from being opened.
fn find_repository_damage(env: &Environment) -> Result<Vec<Damage>> {
    let scratch = ScratchDirectory::create(env)?;
    let data_directory = env.get_data_directory();
    let store_path = Repository::get_store_path(env);
    let synced = SyncedFiles::create_overlay(scratch.get_path(), &data_directory)
        .and_then(|synced| synced.check_integrity());
    let mut damage = Vec::new();
    if synced.is_err() {
        let detail = "the database of synced files cannot be read";
        damage.push(Damage::new(Fault::Record, data_directory.display(), detail));
    }
    if store_path.exists()
        && let Err(cause) = Store::open(&store_path)
    {
        damage.push(Damage::new(Fault::Store, store_path.display(), cause));
    }
    Ok(damage)
}
