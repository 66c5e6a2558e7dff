//! Finds the positions of the IR in the files that the user wrote.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use frontend::{Frontend, Locator};
use ir::Position;
use report::{Source, Span, shortened};

/// A file and its own headers, by the names that the front end gives them.
pub struct Files(BTreeMap<String, Arc<Source>>);

impl Files {
    /// `folder` is where the compiler ran, if not here.
    pub fn read(frontend: &dyn Frontend, main: &[u8], folder: Option<&Path>) -> Self {
        let shown = |name: &str| match folder.and_then(|folder| folder.join(name).canonicalize().ok()) {
            Some(path) => shortened(path).display().to_string(),
            None => name.into(),
        };
        let read = |(nth, name): (usize, &str)| {
            let text = if nth == 0 { main.to_vec() } else { std::fs::read(shown(name)).ok()? };
            Some((name.into(), Source::new(shown(name), &text)))
        };
        // A file may include itself.
        Self(frontend.files().into_iter().enumerate().rev().filter_map(read).collect())
    }

    pub fn get(&self, name: &str) -> Option<&Arc<Source>> {
        self.0.get(name)
    }
}

pub struct Places<'a> {
    pub frontend: &'a dyn Frontend,
    files: BTreeMap<&'a str, (&'a Arc<Source>, Box<dyn Locator + 'a>)>,
}

impl<'a> Places<'a> {
    pub fn new(frontend: &'a dyn Frontend, Files(files): &'a Files) -> Self {
        let files = files
            .iter()
            .map(|(name, source)| (&**name, (source, frontend.locator(name, source.text().as_bytes()))));
        Self { frontend, files: files.collect() }
    }

    /// The element, variable or call that begins at a position.
    pub fn reference(&self, at: Position) -> Span {
        self.span(self.frontend.reference(at))
    }

    /// A line of one of the user's files.
    pub fn line(&self, file: &str, number: u32) -> Option<Span> {
        self.files.get(file)?.0.line(number)
    }

    /// What was written for some bytes of the preprocessed text.
    pub fn span(&self, bytes: Range<usize>) -> Span {
        let line = self.frontend.line(Position(bytes.start as u32));
        if let Some((source, locator)) = self.files.get(&*line.file)
            && let Some(written) = locator.underline(&bytes)
        {
            return source.span(written);
        }
        // A file that only a `#line` directive names: show the preprocessed line.
        let source = Source::excerpt(&*line.file, line.number, &self.frontend.text()[line.span.clone()]);
        let [start, end] = [bytes.start, bytes.end].map(|offset| offset.saturating_sub(line.span.start));
        source.span(start..end)
    }
}
