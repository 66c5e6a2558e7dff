//! Builds the program under a choice for each nest. Only the source of the nest that is being tuned is compiled again.

use pipeline::tune::Choice;
use report::error::Result;

use super::tunable::{Source, Tunable};
use crate::isolation::caught;
use crate::program::Build;
use crate::timing::probes::{Probed, StandIns};

pub struct Builder<'a> {
    pub tunables: &'a [Tunable<'a>],
    /// The best so far for each tunable nest.
    choices: Vec<Choice>,
    /// Under those.
    pub best: Build,
}

impl<'a> Builder<'a> {
    /// Begins with the planner's steps.
    pub fn new(probed: &Probed, sources: &[Source], tunables: &'a [Tunable<'a>]) -> Result<Self> {
        let choices = vec![Choice::Planner; tunables.len()];
        let best = probed.build(&[stand_ins(sources, tunables, &choices)?], None).remove(0)?;
        Ok(Self { tunables, choices, best })
    }

    /// The program with all tunable nests as they were written.
    pub fn as_written(&self, probed: &Probed, sources: &[Source]) -> Result<Build> {
        let stand_ins = stand_ins(sources, self.tunables, &vec![Choice::OFF; self.tunables.len()])?;
        probed.build(&[stand_ins], Some(&self.best)).remove(0)
    }

    pub fn choose(&mut self, probed: &Probed, nth: usize, choice: &Choice) -> Result<()> {
        self.best = self.variants(probed, nth, std::slice::from_ref(choice)).remove(0)?;
        self.choices[nth] = choice.clone();
        Ok(())
    }

    /// Builds the program under other choices for one nest.
    pub fn variants(&self, probed: &Probed, nth: usize, choices: &[Choice]) -> Vec<Result<Build>> {
        let prepare = |choice: &Choice| {
            let mut all = self.choices.clone();
            all[nth] = choice.clone();
            stand_ins(std::slice::from_ref(self.tunables[nth].source), self.tunables, &all)
        };
        let mut ready = Vec::new();
        let prepared: Vec<_> =
            choices.iter().map(|choice| prepare(choice).map(|stand_ins| ready.push(stand_ins))).collect();
        let mut built = probed.build(&ready, Some(&self.best)).into_iter();
        prepared.into_iter().map(|own| own.and_then(|()| built.next().expect("each has one"))).collect()
    }
}

fn stand_ins<'a>(sources: &[Source<'a>], tunables: &[Tunable], choices: &[Choice]) -> Result<StandIns<'a>> {
    sources
        .iter()
        .map(|source| Ok((source.compiled, caught(|| source.stand_in(tunables, choices))??)))
        .collect()
}
