//! The user's files, and stretches of them that a message can point at.

use std::fmt;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use itertools::Itertools;

use super::Place;

/// The text of one file, without a byte order mark.
pub struct Source {
    name: String,
    text: String,
    /// The number of the line that the text begins with.
    pub(super) first_line: u32,
    line_starts: Vec<usize>,
}

/// A stretch of a file.
#[derive(Clone)]
pub struct Span {
    source: Arc<Source>,
    bytes: Range<usize>,
}

impl Source {
    /// Each byte that is not UTF-8 becomes a `?`, so that columns stay where they were.
    pub fn new(name: impl Into<String>, bytes: &[u8]) -> Arc<Self> {
        Self::excerpt(name, 1, bytes)
    }

    /// A part of a file, from the line of this number on.
    #[doc(hidden)]
    pub fn excerpt(name: impl Into<String>, first_line: u32, bytes: &[u8]) -> Arc<Self> {
        let chunks = bytes.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(bytes).utf8_chunks();
        let text: String =
            chunks.map(|chunk| chunk.valid().to_owned() + &"?".repeat(chunk.invalid().len())).collect();
        let breaks = text.match_indices('\n').map(|(offset, _)| offset + 1);
        Arc::new(Self {
            name: name.into(),
            first_line,
            line_starts: [0].into_iter().chain(breaks).collect(),
            text,
        })
    }

    /// The path, as the user gave it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// All of it.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// These bytes, cut to the file and widened to whole characters.
    pub fn span(self: &Arc<Self>, bytes: Range<usize>) -> Span {
        let (text, is_boundary) = (&self.text, |at: &usize| self.text.is_char_boundary(*at));
        let start = (0..=bytes.start.min(text.len())).rfind(is_boundary).unwrap_or(0);
        let end = (bytes.end.max(start)..text.len()).find(is_boundary).unwrap_or(text.len());
        Span { source: self.clone(), bytes: start..end }
    }

    /// A line, counted from 1, without the white space around it.
    pub fn line(self: &Arc<Self>, number: u32) -> Option<Span> {
        let start = *self.line_starts.get(number.checked_sub(self.first_line)? as usize)?;
        let line = self.text[start..].lines().next()?;
        let indented = start + line.len() - line.trim_start().len();
        Some(self.span(indented..indented + line.trim().len()))
    }

    fn place(&self, offset: usize) -> Place {
        let index = self.line_index(offset);
        Place { line: self.first_line + index as u32, column: (offset - self.line_starts[index]) as u32 + 1 }
    }

    fn line_index(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|&start| start <= offset) - 1
    }
}

impl Span {
    /// The file that it lies in.
    pub fn source(&self) -> &Arc<Source> {
        &self.source
    }

    /// Its bytes in that file.
    pub fn bytes(&self) -> Range<usize> {
        self.bytes.clone()
    }

    /// What is written there.
    pub fn text(&self) -> &str {
        &self.source.text[self.bytes()]
    }

    /// The same on one line, with one space wherever there is any.
    pub fn words(&self) -> String {
        self.text().split_whitespace().join(" ")
    }

    /// As much of it as lies in its first line.
    pub fn first_line(&self) -> Self {
        let length = self.text().lines().next().map_or(0, |line| line.trim_end().len());
        self.source.span(self.bytes.start..self.bytes.start + length)
    }

    /// Where it begins.
    pub fn start(&self) -> Place {
        self.source.place(self.bytes.start)
    }

    /// The place just after it.
    pub fn end(&self) -> Place {
        self.source.place(self.bytes.end)
    }

    /// The first place in it where `text` is written.
    pub fn find(&self, text: &str) -> Option<Self> {
        let start = self.bytes.start + self.text().find(text)?;
        Some(self.source.span(start..start + text.len()))
    }

    /// The whole lines that it lies in.
    pub(super) fn lines(&self) -> Range<usize> {
        let [first, last] = [self.bytes.start, self.bytes.end].map(|offset| self.source.line_index(offset));
        let starts = &self.source.line_starts;
        starts[first]..starts.get(last + 1).copied().unwrap_or(self.source.text.len())
    }
}

/// All of an empty file.
impl Default for Span {
    fn default() -> Self {
        Source::new("", b"").span(0..0)
    }
}

impl PartialEq for Source {
    fn eq(&self, other: &Self) -> bool {
        (&self.name, self.first_line) == (&other.name, other.first_line)
    }
}

impl PartialEq for Span {
    fn eq(&self, other: &Self) -> bool {
        self.source == other.source && self.bytes == other.bytes
    }
}

impl fmt::Debug for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Place { line, column } = self.start();
        write!(f, "{}:{line}:{column}", self.source.name)
    }
}

/// Without the current directory in front.
pub fn shortened(path: PathBuf) -> PathBuf {
    let below = std::env::current_dir().ok().and_then(|here| Some(path.strip_prefix(here).ok()?.into()));
    below.unwrap_or(path)
}
