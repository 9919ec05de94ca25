//! Reads the first commit of a pack, without the rest of the pack.

use std::io::Read;

use flate2::bufread::ZlibDecoder;
use git2::ObjectType;

use super::pack_reader::PackReader;

/// Returns the text of the commit that `pack_prefix` starts with. git writes commits first.
pub fn read_first_commit(pack_prefix: &[u8]) -> Option<String> {
    let mut reader = PackReader::new(pack_prefix);
    reader.read_object_count().ok()?;
    if reader.read_entry_header().ok()?.type_code != ObjectType::Commit.raw() as u8 {
        return None;
    }
    let mut text = String::new();
    ZlibDecoder::new(reader).read_to_string(&mut text).ok()?;
    Some(text)
}
