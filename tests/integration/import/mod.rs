//! Importing backups and repositories of geekmuse/chronicle, through the real binary.

mod backup;
mod repository;
