//! Finds the user's steps in their files: to point at them in a message, and to hide them from the host compiler.

use std::ops::Range;
use std::sync::Arc;

use explain::Files;
use frontend::{Pragma, Site};
use itertools::Itertools;
use pipeline::user_steps::{Excerpt, Rejection, StepSource};
use report::error::{Error, Result};
use report::{Diagnostic, Severity, Source, Span};

use super::Edit;
use crate::Schedule;
use crate::planned::Parsed;

const WORD: &str = "loopwright";

/// Where a loop begins.
#[derive(Debug, Clone)]
pub struct LoopLine {
    file: String,
    is_header: bool,
    line: u32,
}

impl Parsed<'_> {
    /// Of all its loops, whether or not they are to be optimized. Only `--schedule` needs them.
    pub fn loop_lines(&self) -> Vec<LoopLine> {
        let sites = if self.invocation.options.schedules.is_empty() { vec![] } else { self.unit.sites() };
        let loop_line = |site: &Site| {
            let line = self.unit.line(site.at());
            let is_header = *line.file != *self.unit.files()[0];
            LoopLine { file: line.file.to_string(), is_header, line: line.number }
        };
        Site::all(&sites)
            .into_iter()
            .filter(|site| self.unit.original(site).is_some())
            .map(loop_line)
            .collect()
    }

    /// Edits that turn the main file's pragmas into comments, and whether those were all. A header or a macro may
    /// have more.
    pub fn comment_out(&self) -> (Vec<Edit>, bool) {
        let source = self.source;
        let Some(main) = self.files().get(&source.main_file) else {
            return (vec![], source.step_pragmas.is_empty());
        };
        let mut from = 0;
        let mut edit = |pragma: &Pragma| {
            let line = main.line(pragma.line.number).filter(|_| pragma.line.file == source.main_file)?;
            let written =
                Written::find(&main.span(line.bytes().start.max(from)..line.bytes().end), &pragma.text)?;
            let whole = written.whole(main.text())?;
            let breaks = main.text()[whole.clone()].matches('\n').join("");
            from = whole.end;
            Some((whole, format!("/* {WORD} {} */{breaks}", pragma.text.replace("*/", "* /"))))
        };
        let edits = source.step_pragmas.iter().filter_map(&mut edit).collect_vec();
        let is_complete = edits.len() == source.step_pragmas.len();
        (edits, is_complete)
    }

    pub fn error(&self, Rejection { message, at, labels, notes, help, .. }: &Rejection) -> Error {
        let places = self.places();
        let mut error = Diagnostic::new(Severity::Error, message).label(excerpt(at, self.files()), "");
        error
            .labels
            .extend(labels.iter().map(|(at, text)| (places.reference(*at).first_line(), text.clone())));
        (error.notes, error.help) = (notes.clone(), Vec::from_iter(help.clone()));
        Error::Steps(Box::new(error))
    }
}

fn excerpt(Excerpt { origin, list, bytes }: &Excerpt, files: &Files) -> Span {
    let (source, lead) = match origin {
        StepSource::Option(schedule) => option_text(schedule),
        StepSource::Pragma { file, line } => {
            let find = |source: &Arc<Source>| {
                Some(source.span(Written::find(&source.line(*line)?, list)?.bytes(bytes)))
            };
            if let Some(span) = files.get(file).and_then(find) {
                return span;
            }
            // A macro made it, so show it as the preprocessor gave it.
            let text = format!("#pragma {WORD} {list}");
            (Source::excerpt(file, *line, text.as_bytes()), text.len() - list.len())
        }
    };
    source.span(lead + bytes.start..lead + bytes.end)
}

/// A mistyped line should not pass for a nest that took its steps. A schedule for a file that has none of
/// the `loops` is an error only if those are `all` of the program's.
pub fn require_loops(schedules: &[Schedule], loops: &[LoopLine], all: bool) -> Result<()> {
    for schedule in schedules {
        let own = loops.iter().filter(|start| schedule.is_for(&start.file, start.is_header));
        let help =
            match own.min_by_key(|start| (start.line.abs_diff(schedule.line), start.line < schedule.line)) {
                Some(nearest) if nearest.line == schedule.line => continue,
                Some(nearest) => format!("the nearest begins at {}:{}", nearest.file, nearest.line),
                None if all || schedule.file.is_none() => "no such file with a loop is being compiled".into(),
                None => continue,
            };
        let (option, lead) = option_text(schedule);
        let diagnostic =
            Diagnostic::new(Severity::Error, format!("no loop begins at line {}", schedule.line));
        return Err(Error::Steps(Box::new(
            diagnostic.label(option.span(0..lead - ": ".len()), "").help(help),
        )));
    }
    Ok(())
}

/// The option's value as a source to point into, and where its steps begin.
fn option_text(schedule: &Schedule) -> (Arc<Source>, usize) {
    let text = schedule.to_string();
    (Source::new("--schedule", text.as_bytes()), text.len() - schedule.steps.len())
}

/// A pragma as it stands in a file, where it may have comments and continued lines.
struct Written {
    /// Where our name begins.
    start: usize,
    /// For each byte of the steps as the preprocessor gave them, the place just after it in the file.
    ends: Vec<usize>,
}

impl Written {
    /// The first that begins within `span` and has these steps.
    fn find(span: &Span, steps: &str) -> Option<Self> {
        let text = span.source().text();
        span.text().to_ascii_lowercase().match_indices(WORD).find_map(|(offset, _)| {
            let start = span.bytes().start + offset;
            let (mut rest, mut ends) = (&text[start + WORD.len()..], Vec::new());
            for letter in steps.chars() {
                if !letter.is_whitespace() {
                    rest = skip_blanks(rest).strip_prefix(|own: char| own.eq_ignore_ascii_case(&letter))?;
                }
                ends.extend(std::iter::repeat_n(text.len() - rest.len(), letter.len_utf8()));
            }
            Some(Self { start, ends })
        })
    }

    /// Where a range of the steps lies in the file. A range past their end lies just after them.
    fn bytes(&self, bytes: &Range<usize>) -> Range<usize> {
        let end = self.ends.last().copied().unwrap_or(self.start + WORD.len());
        self.ends.get(bytes.start).map_or(end..end, |first| {
            first - 1..self.ends.get(bytes.end.saturating_sub(1)).copied().unwrap_or(end)
        })
    }

    /// From `#pragma` or `_Pragma` to the end. None for the argument of a macro.
    fn whole(&self, text: &str) -> Option<Range<usize>> {
        let end = *self.ends.last()?;
        let head = &text[..self.start];
        let before = |words: &[&str]| {
            words.iter().try_rfold(head, |head, word| head.trim_end().strip_suffix(word)).map(str::len)
        };
        let operator = || {
            let rest = text[end..].trim_start().strip_prefix('"')?.trim_start().strip_prefix(')')?;
            Some(before(&["_Pragma", "(", "\""])?..text.len() - rest.len())
        };
        before(&["#", "pragma"]).map(|start| start..end).or_else(operator)
    }
}

/// Skips white space, continued lines and comments.
fn skip_blanks(text: &str) -> &str {
    let text = text.trim_start_matches(|letter: char| letter.is_whitespace() || letter == '\\');
    text.strip_prefix("/*")
        .and_then(|comment| comment.split_once("*/"))
        .map_or(text, |(_, rest)| skip_blanks(rest))
}
