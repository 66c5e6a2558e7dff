//! Why a pass cannot go on.

use ir::{Position, Reason, Refusal};

pub type Result<T = (), E = Error> = std::result::Result<T, E>;

/// A refusal that has no position yet if it concerns the whole nest, as when the solver gives up.
pub struct Error(Reason, Option<Position>);

impl Error {
    /// `nest` is the position of the whole nest.
    pub fn into_refusal(self, nest: Position) -> Refusal {
        self.0.at(self.1.unwrap_or(nest))
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Self(refusal.reason, Some(refusal.at))
    }
}

impl From<Reason> for Error {
    fn from(reason: Reason) -> Self {
        Self(reason, None)
    }
}

impl From<isl::Error> for Error {
    fn from(error: isl::Error) -> Self {
        Reason::Solver(error.to_string()).into()
    }
}
