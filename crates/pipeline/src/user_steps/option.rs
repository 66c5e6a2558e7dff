//! The `--schedule` option.

use std::fmt;
use std::path::{Component, Path, PathBuf};
use std::str::FromStr;

/// Steps for the nest that begins at a line. It is read from `LINE: STEP…` or `FILE:LINE: STEP…`, as in
/// `14: tile(i:32, j:32) parallel(i.block)`.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Schedule {
    /// The end of the file's path. Without one, any file that is compiled is meant.
    pub file: Option<PathBuf>,
    /// The line of the nest's outermost loop.
    pub line: u32,
    /// As `#pragma loopwright` would give them.
    pub steps: String,
}

impl Schedule {
    /// Whether it is about the file that the preprocessor calls `name`.
    #[doc(hidden)]
    pub fn is_for(&self, name: &str, is_header: bool) -> bool {
        let plain =
            |path: &Path| PathBuf::from_iter(path.components().filter(|part| *part != Component::CurDir));
        self.file.as_deref().map_or(!is_header, |file| {
            let (wanted, own) = (plain(file), plain(Path::new(name)));
            own.ends_with(&wanted) || wanted.ends_with(&own)
        })
    }
}

impl FromStr for Schedule {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let ending_at = |(colon, _): (usize, &str)| {
            let (file, line) = text[..colon].rsplit_once(':').unwrap_or(("", &text[..colon]));
            let file = Some(file.trim()).filter(|file| !file.is_empty()).map(PathBuf::from);
            Some(Self { file, line: line.trim().parse().ok()?, steps: text[colon + 1..].trim().into() })
        };
        text.match_indices(':').find_map(ending_at).ok_or("expected `LINE: STEP...` or `FILE:LINE: STEP...`")
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.file.iter().try_for_each(|file| write!(f, "{}:", file.display()))?;
        write!(f, "{}: {}", self.line, self.steps)
    }
}
