//! The conversation in a session, in one representation for every agent.
//!
//! An agent's module parses each record into a [`ParsedRecord`]. A [`Reader`] converts the records
//! into an append-only sequence of turns, and a [`Replay`] assembles the turns into the
//! conversation that the user saw.

mod anchor;
mod call;
mod exchange;
mod parsed_record;
mod reader;
mod replay;
mod turn;

pub use self::anchor::Anchor;
pub use self::call::Call;
pub use self::exchange::{CompletedCall, ConversionInput, Exchange, OmittedCounts, Step};
pub use self::parsed_record::{Node, ParsedRecord, Undo};
pub use self::reader::Reader;
pub use self::replay::Replay;
pub use self::turn::{Part, Speaker, Turn, Usage};
