//! Builds the program under a choice for each nest. Only the sources that differ are compiled again.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;
use pipeline::tune::Choice;
use report::error::{Error, Result};
use tempfile::TempDir;

use super::tunable::{Source, Tunable};
use crate::isolation::caught;
use crate::timing::probes::{Object, Probed, side_by_side};

pub struct Builder<'a> {
    pub probed: &'a Probed<'a>,
    pub sources: &'a [Source<'a>],
    pub tunables: &'a [Tunable<'a>],
    pub folder: &'a Path,
    /// The latest object of each source, by its place, with the choices for its nests.
    pub objects: HashMap<usize, (Vec<Choice>, Artifact)>,
}

/// A file that the compiler makes, in a folder that is removed with its last user.
#[derive(Clone)]
pub struct Artifact(Arc<TempDir>);

/// What is left to do for one program, none of which needs the optimizer.
struct Job {
    objects: Vec<Object>,
    /// What [`Builder::objects`] is to remember of them.
    latest: Vec<(usize, (Vec<Choice>, Artifact))>,
    program: Artifact,
}

impl Artifact {
    fn new(within: &Path) -> Result<Self> {
        tempfile::tempdir_in(within).map(|folder| Self(Arc::new(folder))).map_err(Error::in_file(within))
    }

    pub fn path(&self) -> PathBuf {
        self.0.path().join("built")
    }
}

impl Builder<'_> {
    /// Builds them side by side. Each list has a choice for every tunable nest.
    pub fn build(&mut self, programs: &[Vec<Choice>]) -> Vec<Result<Artifact>> {
        let jobs = programs.iter().map(|choices| caught(|| self.prepare(choices))?).collect_vec();
        let probed = self.probed;
        let run = |job: Job| probed.build(&job.program.path(), &job.objects).map(|()| job);
        let done = side_by_side(jobs, |job| job.and_then(run));
        let finish = |Job { latest, program, .. }| {
            self.objects.extend(latest);
            program
        };
        done.into_iter().map_ok(finish).collect()
    }

    fn prepare(&self, choices: &[Choice]) -> Result<Job> {
        let mut job = Job { objects: vec![], latest: vec![], program: Artifact::new(self.folder)? };
        for source in self.sources {
            let nests = itertools::izip!(0.., self.tunables, choices);
            let nests = nests.filter(|(_, tunable, _)| tunable.source.place == source.place).collect_vec();
            let choices = nests.iter().map(|&(.., choice)| choice.clone()).collect_vec();
            let (object, text) = match self.objects.get(&source.place) {
                Some((known, object)) if *known == choices => (object.clone(), None),
                _ => (Artifact::new(self.folder)?, Some(source.text(&nests)?)),
            };
            job.objects.push((source.place, object.path(), text));
            job.latest.push((source.place, (choices, object)));
        }
        Ok(job)
    }
}
