//! Finds the user's steps in their files: to point at them in a message, and to hide them from the host compiler.

use std::ops::Range;

use explain::{Files, Places};
use frontend::{Site, StepPragma};
use frontend_c::Unit;
use itertools::Itertools;
use pipeline::Region;
use pipeline::steer::{Directives, Excerpt, Origin, Rejection};
use report::error::{Error, Result};
use report::{Diagnostic, Severity, Source, Span};

use super::Edit;
use crate::Schedule;

const WORD: &str = "loopwright";

/// One translation unit.
pub struct Steering<'a> {
    pub unit: &'a Unit<'a>,
    /// The launcher reads them only for a message.
    pub files: Option<&'a Files>,
}

/// Where a loop begins.
#[derive(Debug, Clone)]
pub struct LoopLine {
    file: String,
    is_header: bool,
    line: u32,
}

impl Steering<'_> {
    pub fn read(&self, sites: &[Site], schedules: &[Schedule]) -> Result<Directives> {
        Directives::read(self.unit, sites, schedules).map_err(|rejection| self.error(&rejection))
    }

    /// The first list that was refused is an error.
    pub fn require_obeyed(&self, regions: &[Region]) -> Result<()> {
        regions.iter().try_for_each(|region| match &region.steered {
            Some(Err(rejection)) => Err(self.error(&rejection.clone().within(&region.sites[0]))),
            _ => Ok(()),
        })
    }

    pub fn loop_lines(&self, sites: &[Site]) -> Vec<LoopLine> {
        let lines = Site::all(sites).into_iter().map(|site| self.unit.source.line(site.at()));
        let is_header = |file: &str| *file != *self.unit.source.main_file;
        lines
            .map(|it| LoopLine { file: it.file.to_string(), is_header: is_header(&it.file), line: it.number })
            .collect()
    }

    /// Edits of the main file that make comments of its pragmas, and whether that leaves none in the unit.
    pub fn comment_out(&self) -> (Vec<Edit>, bool) {
        let source = self.unit.source;
        let Some(main) = self.files.and_then(|it| it.get(&source.main_file)) else {
            return (vec![], source.step_pragmas.is_empty());
        };
        let mut from = 0;
        let mut edit = |pragma: &StepPragma| {
            let line = main.line(pragma.line.number).filter(|_| pragma.line.file == source.main_file)?;
            let written =
                Written::find(&main.span(line.bytes().start.max(from)..line.bytes().end), &pragma.steps)?;
            let whole = written.whole(main.text())?;
            let breaks = main.text()[whole.clone()].matches('\n').join("");
            from = whole.end;
            Some((whole, format!("/* {WORD} {} */{breaks}", pragma.steps.replace("*/", "* /"))))
        };
        let edits = source.step_pragmas.iter().filter_map(&mut edit).collect_vec();
        let is_complete = edits.len() == source.step_pragmas.len();
        (edits, is_complete)
    }

    fn error(&self, Rejection { message, at, labels, notes, help }: &Rejection) -> Error {
        let source = self.unit.source;
        let read = Files::read(self.unit, &std::fs::read(&*source.main_file).unwrap_or_default(), None);
        let files = self.files.unwrap_or(&read);
        let places = Places::new(self.unit, files);
        let mut diagnostic = Diagnostic::new(Severity::Error, message).label(excerpt(at, files), "");
        diagnostic
            .labels
            .extend(labels.iter().map(|(at, text)| (places.reference(*at).first_line(), text.clone())));
        diagnostic.notes.clone_from(notes);
        diagnostic.help.clone_from(help);
        Error::Steps(Box::new(diagnostic))
    }
}

fn excerpt(Excerpt { origin, list, bytes }: &Excerpt, files: &Files) -> Span {
    let (file, line) = match origin {
        Origin::Option(schedule) => return in_option(schedule, bytes.clone()),
        Origin::Pragma { file, line } => (file, *line),
    };
    let in_file = files
        .get(file)
        .and_then(|source| Some(source.span(Written::find(&source.line(line)?, list)?.bytes(bytes))));
    // A macro made it, so show it as the preprocessor gave it.
    in_file.unwrap_or_else(|| {
        let lead = format!("#pragma {WORD} ");
        let source = Source::excerpt(file, line, format!("{lead}{list}").as_bytes());
        source.span(lead.len() + bytes.start..lead.len() + bytes.end)
    })
}

/// A mistyped line should not pass for a nest that took its steps. A schedule for a file that has none of
/// the `loops` is an error only if those are `all` of the program's.
pub fn require_loops(schedules: &[Schedule], loops: &[LoopLine], all: bool) -> Result<()> {
    for schedule in schedules {
        let own = loops.iter().filter(|it| schedule.is_for(&it.file, it.is_header));
        let help = match own.min_by_key(|it| (it.line.abs_diff(schedule.line), it.line < schedule.line)) {
            Some(nearest) if nearest.line == schedule.line => continue,
            Some(nearest) => format!("the nearest begins at {}:{}", nearest.file, nearest.line),
            None if all || schedule.file.is_none() => "no such file with a loop is being compiled".into(),
            None => continue,
        };
        let text = schedule.to_string();
        let place = Source::new("--schedule", text.as_bytes())
            .span(0..text.len() - schedule.steps.len() - ": ".len());
        let message = format!("no loop begins at line {}", schedule.line);
        return Err(Error::Steps(Box::new(
            Diagnostic::new(Severity::Error, message).label(place, "").help(help),
        )));
    }
    Ok(())
}

fn in_option(schedule: &Schedule, bytes: Range<usize>) -> Span {
    let text = schedule.to_string();
    let lead = text.len() - schedule.steps.len();
    Source::new("--schedule", text.as_bytes()).span(lead + bytes.start..lead + bytes.end)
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
        span.text().match_indices(WORD).find_map(|(offset, _)| {
            let start = span.bytes().start + offset;
            let (mut rest, mut ends) = (&text[start + WORD.len()..], Vec::new());
            for letter in steps.chars() {
                if !letter.is_whitespace() {
                    rest = without_gaps(rest).strip_prefix(letter)?;
                }
                ends.extend(std::iter::repeat_n(text.len() - rest.len(), letter.len_utf8()));
            }
            Some(Self { start, ends })
        })
    }

    /// Where some bytes of the steps stand. Those past their end stand just after them.
    fn bytes(&self, bytes: &Range<usize>) -> Range<usize> {
        let end = self.ends.last().copied().unwrap_or(self.start + WORD.len());
        self.ends.get(bytes.start).map_or(end..end, |first| {
            first - 1..self.ends.get(bytes.end.saturating_sub(1)).copied().unwrap_or(end)
        })
    }

    /// From `#pragma` or `_Pragma` to the end. None for the argument of a macro.
    fn whole(&self, text: &str) -> Option<Range<usize>> {
        let end = *self.ends.last()?;
        let before = |words: &[&str]| {
            words
                .iter()
                .try_rfold(&text[..self.start], |text, word| text.trim_end().strip_suffix(word))
                .map(str::len)
        };
        let operator = || {
            let rest = ["\"", ")"]
                .iter()
                .try_fold(&text[end..], |rest, word| rest.trim_start().strip_prefix(word))?;
            Some(before(&["_Pragma", "(", "\""])?..text.len() - rest.len())
        };
        before(&["#", "pragma"]).map(|start| start..end).or_else(operator)
    }
}

/// Skips white space, continued lines and comments.
fn without_gaps(text: &str) -> &str {
    let text = text.trim_start_matches(|letter: char| letter.is_whitespace() || letter == '\\');
    text.strip_prefix("/*")
        .and_then(|comment| comment.split_once("*/"))
        .map_or(text, |(_, rest)| without_gaps(rest))
}
