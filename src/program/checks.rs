//! What two runs must have in common.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use itertools::Itertools;
use regex_lite::Regex;
use report::error::{Error, Result};
use toolchain::write_whole;

use super::Run;

/// Of a long line, so many characters are shown on each side of the first that differs.
const CONTEXT: usize = 60;

/// Standard output and the exit status always count.
#[derive(Clone, Default)]
pub struct Checks {
    pub files: Vec<PathBuf>,
    /// The lines that match one do not count.
    pub ignored: Vec<Regex>,
}

/// A file that the program writes, and what it held before any run.
#[derive(Clone)]
pub(super) struct Output {
    path: PathBuf,
    before: Option<(Vec<u8>, SystemTime)>,
}

impl Output {
    pub fn before_any_run(path: &Path) -> Result<Self> {
        let before = match path.metadata() {
            Ok(file) if !file.is_file() => {
                return Err(Error::Refused(format!("--output {} is no plain file", path.display())));
            }
            Ok(file) => Some(
                std::fs::read(path)
                    .and_then(|bytes| Ok((bytes, file.modified()?)))
                    .map_err(Error::in_file(path))?,
            ),
            Err(_) => None,
        };
        Ok(Self { path: path.into(), before })
    }

    /// The program may read it, or append to it.
    pub fn reset(&self, folder: &Path) -> Result<()> {
        let path = folder.join(&self.path);
        let Some((bytes, date)) = &self.before else {
            _ = std::fs::remove_file(path);
            return Ok(());
        };
        write_whole(&path, bytes)?;
        File::open(&path).and_then(|file| file.set_modified(*date)).map_err(Error::in_file(path))
    }

    /// None unless it was written since the reset.
    pub fn read(&self, folder: &Path) -> Option<Vec<u8>> {
        let path = folder.join(&self.path);
        let date = path.metadata().and_then(|file| file.modified()).ok()?;
        std::fs::read(path).ok().filter(|_| self.before.as_ref().is_none_or(|(_, old)| *old != date))
    }
}

impl Checks {
    /// Those that count, with their numbers.
    fn lines<'a>(&self, text: &'a [u8]) -> impl Iterator<Item = (&'a [u8], usize)> {
        let is_ignored = |line: &[u8]| {
            self.ignored
                .iter()
                .any(|pattern| pattern.is_match(String::from_utf8_lossy(line).trim_end_matches(['\r', '\n'])))
        };
        text.split_inclusive(|&byte| byte == b'\n').zip(1..).filter(move |(line, _)| !is_ignored(line))
    }

    /// How many bytes count of the standard output, and then of each file.
    pub fn sizes(&self, run: &Run) -> Vec<usize> {
        let texts = [&run.output[..]]
            .into_iter()
            .chain(run.files.iter().map(|file| file.as_deref().unwrap_or_default()));
        texts.map(|text| self.lines(text).map(|(line, _)| line.len()).sum()).collect()
    }

    pub fn require_files(&self, run: &Run) -> Result<()> {
        match self.files.iter().zip(&run.files).find(|(_, file)| file.is_none()) {
            Some((path, _)) => {
                Err(Error::Refused(format!("the run did not write {}, which --output names", path.display())))
            }
            None => Ok(()),
        }
    }

    /// The first place where two runs did not do the same. `names` are theirs.
    pub fn difference(&self, runs: [&Run; 2], names: [&str; 2]) -> Option<String> {
        let in_file = |(nth, path): (usize, &PathBuf)| match runs.map(|run| run.files[nth].as_deref()) {
            [Some(first), Some(second)] => self.in_text([first, second], &path.display().to_string()),
            [None, None] => None,
            files => Some((
                path.display().to_string(),
                files.map(|file| file.map_or("not written", |_| "written").into()),
            )),
        };
        let (place, values) = match runs[0].status == runs[1].status {
            true => self
                .in_text(runs.map(|run| &run.output[..]), "the output")
                .or_else(|| self.files.iter().enumerate().find_map(in_file))?,
            false => ("how it ended".into(), runs.map(|run| run.status.to_string())),
        };
        let mut lines =
            names.iter().zip(values).map(|(name, value)| format!("  {:11} {value}", format!("{name}:")));
        Some(format!("{place}\n{}", lines.join("\n")))
    }

    /// For each line that differs, a pattern of its first words that have no digit.
    pub fn patterns_of_differences(&self, runs: [&Run; 2]) -> Vec<String> {
        let [first, second] = runs.map(|run| {
            [&run.output].into_iter().chain(run.files.iter().flatten()).flat_map(|text| self.lines(text))
        });
        let pattern = |line: &[u8]| {
            let parts =
                str::from_utf8(line).ok()?.split(|letter: char| letter.is_ascii_digit()).map(str::trim);
            parts
                .filter(|part| part.chars().filter(|letter| letter.is_alphabetic()).count() > 2)
                .map(regex_lite::escape)
                .next()
        };
        first
            .zip(second)
            .filter(|(own, other)| own.0 != other.0)
            .filter_map(|(own, _)| pattern(own.0))
            .unique()
            .collect()
    }

    fn in_text(&self, texts: [&[u8]; 2], name: &str) -> Option<(String, [String; 2])> {
        let [first, second] = texts.map(|text| self.lines(text));
        let pairs = first.zip_longest(second).map(|pair| <[_; 2]>::from(pair.or_default()));
        let [(first, number), (second, other)] =
            pairs.into_iter().find(|[first, second]| first.0 != second.0)?;
        let column = first.iter().zip(second).take_while(|(own, other)| own == other).count();
        let number = if number == 0 { other } else { number };
        if texts.iter().any(|text| text.contains(&0)) {
            let before: usize =
                texts[0].split_inclusive(|&byte| byte == b'\n').take(number - 1).map(<[u8]>::len).sum();
            let bytes =
                |line: &[u8]| line[column..].iter().take(8).map(|byte| format!("{byte:02x}")).join(" ");
            return Some((format!("byte {} of {name}", before + column + 1), [first, second].map(bytes)));
        }
        let excerpt = |line: &[u8]| {
            let part = &line[column.saturating_sub(CONTEXT)..line.len().min(column + CONTEXT)];
            if line.is_empty() {
                "(it has ended)".into()
            } else {
                String::from_utf8_lossy(part).trim_end().into()
            }
        };
        Some((format!("line {number} of {name}"), [first, second].map(excerpt)))
    }
}
