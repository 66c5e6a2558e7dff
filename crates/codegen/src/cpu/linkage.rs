//! The support code that a caller in another language needs, whose call of an entry is a function of C by itself.

use super::support::Support;
use crate::c::Expr;

/// What it uses of the support code.
pub const NEEDED: [&str; 3] = ["is_readable", "decline", "watched"];

pub struct Linkage {
    prefix: String,
}

impl Linkage {
    pub(super) fn new(support: &Support) -> Self {
        Self { prefix: support.name("") }
    }

    pub fn is_readable(&self) -> String {
        format!("{}is_readable", self.prefix)
    }

    /// An expression that traces why the nest at `FILE:LINE` runs as it was written, and gives 0.
    pub fn decline(&self, place: &str, why: &str) -> String {
        let arguments =
            [Expr::word("said").address(), Expr::string(place), Expr::string(&format!("original: {why}"))];
        format!("({{ static char said; {}; }})", Expr::call(format!("{}decline", self.prefix), arguments))
    }

    /// Defines a symbol for the variable that is not zero if small problems must reach the guard.
    pub fn export_watched(&self, symbol: &str) -> String {
        let attributes =
            format!("__weak__, __visibility__(\"hidden\"), __alias__(\"{}watched\")", self.prefix);
        format!("\nextern unsigned long {symbol} __attribute__(({attributes}));\n\n")
    }
}
