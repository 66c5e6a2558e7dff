//! The flow for a nest whose steps the user gives.

use frontend::{Frontend, Site};
use ir::Reason;
use isl;
use itertools::Itertools;
use opt::transform::{Step, show_steps};
use report::Steering;

use super::nest::{Chooser, analyse};
use super::{Analysed, Dump, Optimized, Region, Settings, Unchanged};
use crate::Stage;
use crate::steer::{Directive, Draft, Failure, Names, Rejection, follow, stages};

/// The most loops side by side that one list can fuse.
pub const MAX_SIBLINGS: usize = 16;

/// What the user's steps did.
#[derive(Default)]
pub struct Steered {
    /// If the settings ask for that.
    pub explained: Option<Steering>,
    /// Those that were left out, since the build has no threads.
    pub dropped: Vec<Step>,
}

/// The first site, if the user's steps decide what becomes of it. A list that fuses takes in as many of the loops
/// after it as it names.
pub fn steered<'a>(frontend: &dyn Frontend, sites: &'a [Site], settings: &Settings) -> Option<Region<'a>> {
    let region = |count, outcome, steered| Region { steered, ..Region::new(&sites[..count], outcome) };
    if settings.directives.reach_into(&sites[0]) {
        return Some(region(1, Err(Reason::StepsInside.at(sites[0].at())), None));
    }
    let directive = settings.directives.governing(&sites[0])?;
    let analysed = |count| analyse(frontend, &sites[..count], settings, Chooser::User(&directive.steps));
    if directive.steps.is_empty() {
        return Some(region(1, analysed(1), Some(Ok(Steered::default()))));
    }
    let fuses = directive.steps.iter().any(|step| matches!(step, Step::Fuse(..)));
    let mut furthest: Option<(usize, Rejection)> = None;
    for count in 1..=sites.len().min(if fuses { MAX_SIBLINGS } else { 1 }) {
        let mut it = match (analysed(count), &mut furthest) {
            (Ok(it), _) => it,
            (Err(refusal), Some((_, rejection))) => {
                rejection
                    .labels
                    .push((refusal.at, format!("this loop cannot join the nest: {}", refusal.reason)));
                break;
            }
            (Err(refusal), None) => {
                return Some(region(
                    1,
                    Err(refusal.clone()),
                    Some(Err(Rejection::unfit(&refusal, directive))),
                ));
            }
        };
        let names = Names::new(frontend, &sites[..count], &directive.steps);
        match it.obey(directive, &names, settings) {
            Ok(steered) => return Some(region(count, Ok(it), Some(Ok(steered)))),
            Err(Failure::Final(rejection)) => return Some(region(count, Ok(it), Some(Err(rejection)))),
            Err(Failure::Wanting(place, rejection)) => {
                furthest = furthest.filter(|(known, _)| *known > place).or(Some((place, rejection)));
            }
        }
    }
    Some(region(1, Err(Reason::NotAnalysed.at(sites[0].at())), furthest.map(|(_, rejection)| Err(rejection))))
}

impl Analysed {
    fn obey(
        &mut self,
        directive: &Directive,
        names: &Names,
        settings: &Settings,
    ) -> Result<Steered, Failure> {
        let drafts = follow(Draft::new(&self.nest, &self.analysis, names, &self.solver), directive)?;
        let mut last = drafts[drafts.len() - 1].clone();

        // A file with steps must still build where there are no threads.
        let has_threads =
            (settings.goal.threads || self.nest.capabilities.long_vectors) && self.nest.exit.is_none();
        let (dropped, steps): (Vec<_>, Vec<_>) =
            directive.steps.iter().cloned().partition(|step| !has_threads && step.needs_threads());
        if let Some(first) = dropped.first() {
            last = drafts[0].then(&steps).ok().filter(|it| it.check().is_ok()).ok_or_else(|| {
                let message = format!("the other steps need `{first}`, but {}", Unchanged::NoThreads);
                Failure::Final(Rejection::new(message, directive.places[0].clone()))
            })?;
        }

        let mut dump = Dump::new(settings.dump);
        dump.after(Stage::Plan, || steps.iter().map(|step| format!("{step}\n")).collect());
        dump.after(Stage::Transform, || last.schedule.show(last.nest(), &last.analysis().statements));
        let refuse =
            |error: isl::Error| Failure::Final(Rejection::illegal(&error.into(), &drafts, directive));
        let mut program = last.lower().map_err(refuse)?;
        dump.after(Stage::Lower, || program.to_string());
        // What the user asks for runs at any size. The planner's own list asks for no more than the planner's code.
        let moves = steps.iter().filter(|step| !step.is_preamble()).join(" ");
        program.ignores_size = !self.plan().is_ok_and(|plan| show_steps(&plan.steps) == moves);

        let explained = settings.explains.then(|| Steering {
            steps: stages(&drafts),
            result: program.to_string().lines().map(String::from).collect(),
        });
        self.dump += &dump.text;
        self.optimized = Ok(Optimized { steps, program: Some(program) });
        Ok(Steered { explained, dropped })
    }
}
