//! Where a stretch of the text came from.

use std::fmt;
use std::ops::Range;
use std::rc::Rc;

pub struct Pragma {
    pub line: Line,
    /// What follows `#pragma`.
    pub text: String,
}

/// One line of code, and where it came from.
pub struct Line {
    pub span: Range<usize>,
    pub file: Rc<str>,
    pub number: u32,
    pub in_system_header: bool,
    pub is_in_main_file: bool,
}

/// `FILE:LINE`
impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.number)
    }
}
