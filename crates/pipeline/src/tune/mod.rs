//! Steps that are chosen by measuring: the search, the file that keeps its winners, and their way back into a build.

mod candidates;
mod duel;
mod file;
mod key;
mod search;
mod stored;
#[cfg(test)]
mod tests;
mod variant;

pub use candidates::{Candidate, Space};
pub use duel::{Timing, Verdict, duel};
pub use file::{Choice, FILE_NAME, TuningFile};
pub use key::{Key, fingerprint, target};
pub use search::{Bench, Failure, Flaw, Found, search};
pub use stored::{Scope, Stored};
