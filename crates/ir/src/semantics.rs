//! What the source language and the user's flags say about the meaning of a function.

/// The default is ISO C's.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Semantics {
    /// Under `-fwrapv`. Otherwise a signed overflow is undefined, and so never happens.
    pub signed_overflow_wraps: bool,
    /// Whether floating-point reductions may be reordered.
    pub reassociate: bool,
    /// Under `-fno-math-errno`.
    pub ignores_errno: bool,
    /// Under `-fsanitize=thread`, where a read that the program does not make may be reported as a race.
    pub detects_races: bool,
    /// Under any sanitizer, where a read past the end of an object is reported even if it cannot fault.
    pub detects_overreads: bool,
}
