//! Builds the program under a choice for each nest. Only the sources that differ are compiled again.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;
use pipeline::tune::Choice;
use report::error::{Error, Result};
use tempfile::TempDir;

use super::subjects::{Source, Subject};
use crate::isolation::caught;
use crate::timing::probes::{Probed, side_by_side};

pub struct Builder<'a> {
    probed: &'a Probed<'a>,
    sources: &'a [Source<'a>],
    subjects: &'a [Subject<'a>],
    folder: &'a Path,

    /// The latest of each source, by its place.
    objects: HashMap<usize, Object>,
}

/// A file that the compiler makes, in a folder that goes with its last user.
#[derive(Clone)]
pub struct Artifact(Arc<TempDir>);

#[derive(Clone)]
struct Object {
    /// The choices for its nests.
    choices: Vec<Choice>,
    file: Artifact,
}

/// What is left to do for one program, none of which needs the optimizer.
struct Job {
    /// With its source's place, and the text to compile unless it exists.
    objects: Vec<(usize, Object, Option<Vec<u8>>)>,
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

impl<'a> Builder<'a> {
    pub fn new(probed: &'a Probed, sources: &'a [Source], subjects: &'a [Subject], folder: &'a Path) -> Self {
        Self { probed, sources, subjects, folder, objects: HashMap::new() }
    }

    /// Builds them side by side. Each list has a choice for every subject.
    pub fn build(&mut self, programs: &[Vec<Choice>]) -> Vec<Result<Artifact>> {
        let jobs = programs.iter().map(|choices| caught(|| self.prepare(choices))?).collect_vec();
        let probed = self.probed;
        let done = side_by_side(jobs, |job| job.and_then(|job| job.run(probed).map(|()| job)));
        let finish = |Job { objects, program }| {
            self.objects.extend(objects.into_iter().map(|(place, object, _)| (place, object)));
            program
        };
        done.into_iter().map_ok(finish).collect()
    }

    fn prepare(&self, choices: &[Choice]) -> Result<Job> {
        let mut objects = Vec::new();
        for (nth, source) in self.sources.iter().enumerate() {
            let nests =
                itertools::izip!(0.., self.subjects, choices).filter(|it| it.1.source == nth).collect_vec();
            let choices = nests.iter().map(|it| it.2.clone()).collect_vec();
            objects.push(match self.objects.get(&source.place).filter(|it| it.choices == choices) {
                Some(object) => (source.place, object.clone(), None),
                None => {
                    let object = Object { choices, file: Artifact::new(self.folder)? };
                    (source.place, object, Some(source.text(&nests)?))
                }
            });
        }
        Ok(Job { objects, program: Artifact::new(self.folder)? })
    }
}

impl Job {
    fn run(&self, probed: &Probed) -> Result<()> {
        for (_, object, text) in &self.objects {
            text.iter().try_for_each(|text| probed.compile(text, &object.file.path()))?;
        }
        let objects =
            self.objects.iter().map(|(place, object, _)| (*place, object.file.path())).collect_vec();
        probed.link(&objects, &self.program.path())
    }
}
