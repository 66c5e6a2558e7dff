//! Builds the program under a choice for each nest. Only the source of the nest that is being tuned is compiled again.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use pipeline::tune::Choice;
use report::error::{Error, Result};
use tempfile::TempDir;

use super::tunable::{Source, Tunable};
use crate::isolation::caught;
use crate::timing::probes::{Object, Probed, side_by_side};

/// The name of a program in its folder.
pub const PROGRAM: &str = "built";

pub struct Builder<'a> {
    pub probed: &'a Probed<'a>,
    pub sources: &'a [Source<'a>],
    pub tunables: &'a [Tunable<'a>],
    /// The best so far for each tunable nest.
    pub choices: Vec<Choice>,
    /// It holds the objects for those.
    pub folder: &'a Path,
}

impl Builder<'_> {
    /// Builds the program under the best choices.
    pub fn update(&self, has_changed: impl Fn(&Source) -> bool) -> Result<PathBuf> {
        let program = self.folder.join(PROGRAM);
        self.probed
            .build(&program, &self.objects(&self.choices, &has_changed, self.folder)?)
            .map(|()| program)
    }

    /// Builds the program under other choices for one nest, side by side and each in a folder of its own.
    pub fn variants(&self, nth: usize, choices: &[Choice]) -> Vec<Result<TempDir>> {
        let prepare = |choice: &Choice| {
            let folder = tempfile::tempdir_in(self.folder).map_err(Error::in_file(self.folder))?;
            let mut all = self.choices.clone();
            all[nth] = choice.clone();
            let has_changed = |source: &Source| source.holds(&self.tunables[nth]) && all != self.choices;
            Ok((self.objects(&all, &has_changed, folder.path())?, folder))
        };
        let (jobs, probed) = (choices.iter().map(prepare).collect_vec(), self.probed);
        side_by_side(jobs, |job: Result<(Vec<Object>, TempDir)>| {
            let (objects, folder) = job?;
            probed.build(&folder.path().join(PROGRAM), &objects).map(|()| folder)
        })
    }

    /// Those of the sources that have changed are to be compiled into `folder`.
    fn objects(
        &self,
        choices: &[Choice],
        has_changed: &dyn Fn(&Source) -> bool,
        folder: &Path,
    ) -> Result<Vec<Object>> {
        let object = |source @ &Source { place, .. }: &Source| {
            let name = format!("{place}.o");
            Ok(match has_changed(source) {
                true => (place, folder.join(name), Some(caught(|| source.text(self.tunables, choices))??)),
                false => (place, self.folder.join(name), None),
            })
        };
        self.sources.iter().map(object).collect()
    }
}
