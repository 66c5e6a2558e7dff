//! Finds the positions of the IR in the files that the user wrote.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use frontend_c::{Aligner, Extents, Preprocessed, Unit};
use ir::Position;
use report::{Source, Span};

use crate::driver::tuning::shortened;

/// A file and its own headers, by the names that the preprocessor gives them.
pub struct Files(BTreeMap<String, Arc<Source>>);

impl Files {
    /// `folder` is where the compiler ran, if not here.
    pub fn read(source: &Preprocessed, main: &[u8], folder: Option<&Path>) -> Self {
        let shown = |name: &str| match folder.and_then(|folder| folder.join(name).canonicalize().ok()) {
            Some(path) => shortened(path).display().to_string(),
            None => name.into(),
        };
        let headers = source.headers.iter().filter_map(|name| {
            Some((name.clone(), Source::new(shown(name), &std::fs::read(shown(name)).ok()?)))
        });
        Self(
            headers
                .chain([(source.main_file.to_string(), Source::new(shown(&source.main_file), main))])
                .collect(),
        )
    }

    pub fn get(&self, name: &str) -> Option<&Arc<Source>> {
        self.0.get(name)
    }
}

pub struct Places<'a> {
    pub unit: &'a Unit<'a>,
    files: BTreeMap<&'a str, (&'a Arc<Source>, Aligner<'a>)>,
    extents: Extents,
}

impl<'a> Places<'a> {
    pub fn new(unit: &'a Unit<'a>, files: &'a Files) -> Self {
        let align = |name, source: &'a Source| Aligner::in_file(unit, name, source.text().as_bytes());
        let files = files.0.iter().map(|(name, source)| (&**name, (source, align(name, source)))).collect();
        Self { unit, files, extents: Extents::new(unit) }
    }

    /// The element, variable or call that begins at a position.
    pub fn reference(&self, at: Position) -> Span {
        self.span(self.extents.reference(at))
    }

    /// What was written for some bytes of the preprocessed text.
    pub fn span(&self, bytes: Range<usize>) -> Span {
        self.written(&bytes).unwrap_or_else(|| self.expanded(&bytes))
    }

    fn written(&self, bytes: &Range<usize>) -> Option<Span> {
        let line = self.unit.source.line(Position(bytes.start as u32));
        let (source, aligner) = self.files.get(&*line.file)?;
        Some(source.span(aligner.underline(bytes)?))
    }

    /// The preprocessed line, for a file that only a `#line` directive names.
    fn expanded(&self, bytes: &Range<usize>) -> Span {
        let line = self.unit.source.line(Position(bytes.start as u32));
        let source = Source::excerpt(&*line.file, line.number, &self.unit.source.text[line.span.clone()]);
        let [start, end] = [bytes.start, bytes.end].map(|offset| offset.saturating_sub(line.span.start));
        source.span(start..end)
    }
}
