//! The flow for a nest whose steps the user gives.

use frontend::Site;
use ir::{Reason, Refusal};
use itertools::Itertools;
use opt::transform::{Step, show_steps};
use report::Steering;

use super::nest::Chooser;
use super::{Analysed, Optimized, Pipeline, Region, Settings, Stage, Unchanged};
use crate::user_steps::{Names, Rejection, Snapshot, StepList, follow, step_distances};

/// The most loops side by side that one list can fuse.
pub const MAX_FUSED: usize = 16;

/// What the user's steps did.
#[derive(Default)]
pub struct Applied {
    /// The distances before and after each step, if a report is wanted.
    pub explained: Option<Steering>,
    /// The steps that were left out, since the build has no threads.
    pub dropped: Vec<Step>,
}

impl Pipeline<'_> {
    /// The first site, if the user's steps decide what becomes of it. A list that fuses takes in the following loops
    /// one by one, until it finds all that it names.
    pub fn with_user_steps<'a>(self, sites: &'a [Site]) -> Option<Region<'a>> {
        let region =
            |count, outcome, user_steps| Some(Region { user_steps, ..Region::new(&sites[..count], outcome) });
        if self.settings.step_lists.reach_into(&sites[0]) {
            return region(1, Err(Reason::StepsInside.at(sites[0].at())), None);
        }
        let list = self.settings.step_lists.governing(&sites[0])?;
        let analyse = |count| self.analyse(&sites[..count], Chooser::User(&list.steps));
        if list.steps.is_empty() {
            return region(1, analyse(1), Some(Ok(Applied::default())));
        }
        let fuses = list.steps.iter().any(|step| matches!(step, Step::Fuse(..)));
        let mut furthest: Option<Rejection> = None;
        for count in 1..=sites.len().min(if fuses { MAX_FUSED } else { 1 }) {
            let mut analysed = match (analyse(count), &mut furthest) {
                (Ok(analysed), _) => analysed,
                (Err(Refusal { at, reason }), Some(rejection)) => {
                    rejection.labels.push((at, format!("this loop cannot join the nest: {reason}")));
                    break;
                }
                (Err(refusal), None) => {
                    let rejection = Rejection::unfit(&refusal, list);
                    return region(1, Err(refusal), Some(Err(rejection)));
                }
            };
            let names = Names::new(self.frontend, &sites[..count], &list.steps);
            match analysed.apply(list, &names, self.settings) {
                Err(rejection @ Rejection { needs_more_loops: Some(_), .. }) => {
                    furthest = furthest.into_iter().chain([rejection]).max_by_key(|own| own.needs_more_loops);
                }
                applied => return region(count, Ok(analysed), Some(applied)),
            }
        }
        region(1, Err(Reason::NotAnalysed.at(sites[0].at())), furthest.map(Err))
    }
}

impl Analysed {
    fn apply(&mut self, list: &StepList, names: &Names, settings: &Settings) -> Result<Applied, Rejection> {
        let history = follow(Snapshot::new(&self.nest, &self.analysis, names, &self.solver), list)?;
        let mut last = history[history.len() - 1].clone();

        // A file with steps must still build where there are no threads.
        let has_threads =
            (settings.goal.threads || self.nest.capabilities.long_vectors) && self.nest.exit.is_none();
        let (dropped, steps): (Vec<_>, Vec<_>) =
            list.steps.iter().cloned().partition(|step| !has_threads && step.needs_threads());
        if let Some(first) = dropped.first() {
            let message = format!("the other steps need `{first}`, but {}", Unchanged::NoThreads);
            let others = history[0].then(&steps).ok().filter(|snapshot| snapshot.check().is_ok());
            last = others.ok_or_else(|| Rejection::new(message, list.places[0].clone()))?;
        }

        self.dump.after(Stage::Plan, || steps.iter().map(|step| format!("{step}\n")).collect());
        self.dump.after(Stage::Transform, || last.schedule.show(last.nest(), &last.analysis().statements));
        let mut program = last.lower().map_err(|error| Rejection::illegal(&error.into(), &history, list))?;
        self.dump.after(Stage::Lower, || program.to_string());
        // The user's steps run at any problem size. A list that equals the planner's keeps the planner's size
        // threshold.
        let moves = steps.iter().filter(|step| !step.is_preamble()).join(" ");
        match self.plan() {
            Ok(plan) if show_steps(&plan.steps) == moves => {
                self.note_gain(&mut program, &plan.schedule, &self.goal)
            }
            _ => program.ignores_size = true,
        }

        let explained = settings.explains.then(|| Steering {
            steps: step_distances(&history),
            result: format!("{program:#}").lines().map(String::from).collect(),
        });
        self.optimized = Ok(Optimized::new(steps, &self.goal, program));
        Ok(Applied { explained, dropped })
    }
}
