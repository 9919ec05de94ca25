//! Finds the values of a CSV column whose heading names a credential.

mod column;
mod header;
mod row;

pub use self::column::CsvSearch;
