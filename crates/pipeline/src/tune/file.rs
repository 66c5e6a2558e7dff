//! The tuning file, whose format docs/tuning.md gives. Every later release must read what this one writes.
//!
//! A fault in one entry leaves the others usable, and an entry that is not replaced keeps its text.

use std::fmt;

use itertools::Itertools;
use opt::transform::{ParseError, Step, parse_steps, show_steps};

use super::key::Key;

pub const FILE_NAME: &str = "loopwright.tune";

const SIGNATURE: [&str; 2] = ["loopwright", "tuning"];
const VERSION: u32 = 1;
/// An entry has each of these once, and begins with the first.
const FIELDS: [&str; 5] = ["file", "function", "nest", "target", "steps"];
/// The `steps` of a nest for which nothing better was found.
const PLANNER: &str = "planner";

/// What is to be done with a nest.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Choice {
    Planner,
    /// With none, the nest stays as it was written.
    Steps(Vec<Step>),
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{line}: {cause}")]
pub struct Fault {
    pub line: usize,
    pub cause: String,
}

#[derive(Debug, Clone)]
pub struct TuningFile {
    /// All that precedes the entries.
    head: String,
    pub entries: Vec<Entry>,
}

#[derive(Debug, Clone)]
pub struct Entry {
    /// That of its first field.
    pub line: usize,
    /// A field that is missing is empty.
    pub key: Key,
    pub choice: Result<Choice, Fault>,
    /// With the comments just above it.
    text: String,
    /// The comments between it and the next, which outlive it.
    below: String,
}

/// A line, with its number.
type Line<'a> = (usize, &'a str);

impl Default for TuningFile {
    fn default() -> Self {
        Self { head: format!("{} {VERSION}\n", SIGNATURE.join(" ")), entries: vec![] }
    }
}

impl TuningFile {
    /// Empty text has no entries.
    pub fn parse(text: &str) -> Result<Self, Fault> {
        let text = text.trim_start_matches('\u{FEFF}').replace("\r\n", "\n").replace('\r', "\n");
        let lines = (1..).zip(text.lines()).collect_vec();
        let signature = lines.iter().position(|(_, line)| field(line).is_some());
        signature.map(|at| check_version(lines[at])).transpose()?;
        let body = signature.map_or(lines.len(), |at| at + 1);

        let fields = (body..lines.len()).filter_map(|at| Some((at, field(lines[at].1)?.0)));
        let firsts = fields.enumerate().filter(|&(nth, (_, name))| nth == 0 || name == FIELDS[0]);
        let comments_above = |at| lines[..at].iter().rev().take_while(|(_, line)| is_comment(line)).count();
        let starts = firsts.map(|(_, (at, _))| at - comments_above(at)).chain([lines.len()]).collect_vec();
        let mut head = text_of(&lines[..starts[0]]);
        if signature.is_none() {
            head = Self::default().head + &head;
        }
        Ok(Self {
            head,
            entries: starts.windows(2).map(|ends| Entry::parse(&lines[ends[0]..ends[1]])).collect(),
        })
    }

    /// Adds an entry, in place of any with its key.
    pub fn set(&mut self, key: &Key, choice: &Choice, comment: &str) {
        let values = [&key.file, &key.function, &key.nest, &key.target, &choice.to_string()];
        let fields = FIELDS.iter().zip(values).map(|(name, value)| format!("{name:8} {value}\n")).join("");
        let text = format!("# {}\n{fields}", comment.replace('\n', " "));
        let mut entry =
            Entry { line: 0, key: key.clone(), choice: Ok(choice.clone()), text, below: String::new() };
        let place = self.entries.iter().position(|entry| entry.key == *key);
        entry.below = place.map(|at| std::mem::take(&mut self.entries[at].below)).unwrap_or_default();
        self.remove(|other| other == key);
        self.entries.insert(place.unwrap_or(self.entries.len()), entry);
    }

    /// Gives the number of entries that went.
    pub fn remove(&mut self, is_unwanted: impl Fn(&Key) -> bool) -> usize {
        let before = self.entries.len();
        for entry in std::mem::take(&mut self.entries) {
            if is_unwanted(&entry.key) {
                let above = self.entries.last_mut().map_or(&mut self.head, |entry| &mut entry.below);
                *above = paragraphs([&*above, &entry.below]);
            } else {
                self.entries.push(entry);
            }
        }
        before - self.entries.len()
    }
}

impl Entry {
    fn parse(lines: &[Line]) -> Self {
        let fields =
            lines.iter().filter_map(|&(number, line)| Some((number, line, field(line)?))).collect_vec();
        let found = FIELDS.map(|wanted| fields.iter().find(|(_, _, (name, _))| *name == wanted));
        let [file, function, nest, target, steps] =
            found.map(|field| field.map_or("", |(_, _, (_, value))| value));
        let key = Key {
            file: file.into(),
            function: function.into(),
            nest: nest.to_ascii_lowercase(),
            target: target.split_whitespace().join(" "),
        };
        let line = fields[0].0;
        let choice = (|| {
            if let Some(&(line, _, (name, _))) = fields.iter().find(|field| !found.contains(&Some(field))) {
                let cause = match FIELDS.contains(&name) {
                    true => format!("`{name}` is given twice"),
                    false => format!("a line must begin with one of {}, not `{name}`", FIELDS.join(", ")),
                };
                return Err(Fault { line, cause });
            }
            if let Some(missing) =
                found.iter().position(|field| field.is_none_or(|(_, _, (_, value))| value.is_empty()))
            {
                return Err(Fault { line, cause: format!("`{}` is missing", FIELDS[missing]) });
            }
            let &(line, text, _) = found[FIELDS.len() - 1].expect("no field is missing");
            Choice::parse(steps).map_err(|error| {
                let column = error.column + text.trim_end().len() - steps.len();
                Fault { line, cause: ParseError { column, ..error }.to_string() }
            })
        })();
        let (own, below) = lines.split_at(lines.partition_point(|line| line.0 <= fields[fields.len() - 1].0));
        Self { line, key, choice, text: text_of(own), below: text_of(below) }
    }
}

impl Choice {
    pub const OFF: Self = Self::Steps(vec![]);

    pub fn parse(text: &str) -> Result<Self, ParseError> {
        if text == PLANNER { Ok(Self::Planner) } else { parse_steps(text).map(Self::Steps) }
    }
}

fn check_version((line, text): Line) -> Result<(), Fault> {
    let words = text.split_whitespace().collect_vec();
    let version =
        words.strip_prefix(&SIGNATURE).and_then(|rest| rest.iter().exactly_one().ok()?.parse().ok());
    let cause = match version {
        Some(1..=VERSION) => return Ok(()),
        Some(later @ 1..) => format!("it has version {later}, which needs a later release of loopwright"),
        _ => format!("a tuning file must begin with the line `{} {VERSION}`", SIGNATURE.join(" ")),
    };
    Err(Fault { line, cause })
}

fn is_comment(line: &str) -> bool {
    line.trim_start().starts_with('#')
}

/// The first word and the rest. None for a comment or a blank line.
fn field(line: &str) -> Option<(&str, &str)> {
    let line = Some(line.trim()).filter(|line| !line.is_empty() && !is_comment(line))?;
    Some(line.split_once(char::is_whitespace).map_or((line, ""), |(name, value)| (name, value.trim())))
}

fn text_of(lines: &[Line]) -> String {
    lines.iter().map(|(_, line)| format!("{line}\n")).collect()
}

/// With one blank line between them.
fn paragraphs<'a>(texts: impl IntoIterator<Item = &'a String>) -> String {
    texts.into_iter().map(|text| text.trim_matches('\n')).filter(|text| !text.trim().is_empty()).join("\n\n")
}

impl fmt::Display for TuningFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let entries = self.entries.iter().flat_map(|entry| [&entry.text, &entry.below]);
        writeln!(f, "{}", paragraphs([&self.head].into_iter().chain(entries)))
    }
}

impl fmt::Display for Choice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Planner => f.write_str(PLANNER),
            Self::Steps(steps) => f.write_str(&show_steps(steps)),
        }
    }
}
