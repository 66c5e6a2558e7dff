//! The races in whole OpenMP regions, as warnings on the loops and the other constructs that allow them.

use std::collections::BTreeSet;

use frontend::Site;
use frontend::construct::{Heading, HeadingId};
use frontend::program::{Program, Storage};
use ir::Position;
use itertools::Itertools;
use races::{Cause, End, Findings, Mode, Parties, Race};
use report::{ConstructReport, LoopReport, Rule, Warning, Witness};

use super::Places;
use super::openmp::root;

pub struct Checked<'a> {
    places: &'a Places<'a>,
    program: Program,
    races: Vec<Race>,
    protected: BTreeSet<Position>,
}

impl<'a> Checked<'a> {
    pub fn new(places: &'a Places<'a>) -> Self {
        let program = places.frontend.program().unwrap_or_default();
        let Findings { races, protected } = races::find(&program);
        Self { places, program, races, protected }
    }

    /// Whether only this check can tell if the access at a place races.
    pub fn is_protected(&self, at: Position) -> bool {
        let reference = self.places.frontend.reference(at);
        self.protected.contains(&at) || self.protected.contains(&Position(reference.start as u32))
    }

    /// The loop's own check words a fault best, so this adds only the variables that it has not named.
    pub fn add_to_loop(&self, report: &mut LoopReport, site: &Site) {
        let is_own = |heading: &Heading| heading.is_loop && heading.body[0] == site.at();
        for id in self.program.headings.ids_where(is_own) {
            for warning in self.warnings(id) {
                let is_same = |known: &Warning| {
                    let mut places = known.evidence.iter().cartesian_product(&warning.evidence);
                    root(&known.variable) == warning.variable || places.any(|(own, other)| own.0 == other.0)
                };
                if !report.warnings.iter().any(is_same) {
                    report.warnings.push(warning);
                    report.directive.get_or_insert_with(|| self.program.headings[id].name.clone());
                }
            }
        }
    }

    pub fn constructs(&self, loops: &[LoopReport]) -> Vec<ConstructReport> {
        let headings = self.program.headings.iter().filter(|(_, heading)| !heading.is_loop);
        let describe = |(id, heading): (HeadingId, &Heading)| {
            let [start, end] = heading.body;
            let header =
                self.places.line(&heading.file, heading.line).unwrap_or_else(|| self.places.reference(start));
            let last_line = self.places.frontend.line(Position(end.0.saturating_sub(1))).number;
            let mut report =
                ConstructReport::new(header, last_line, heading.function.clone(), heading.name.clone());
            report.warnings = self.warnings(id).collect();
            let is_inside = |inner: &&LoopReport| {
                inner.file == report.file && (report.line..=last_line).contains(&inner.place.line)
            };
            report.is_clean_region = heading.forks
                && self
                    .races
                    .iter()
                    .all(|race| !(start..end).contains(&self.program.headings[race.heading].body[0]))
                && loops.iter().filter(is_inside).all(|inner| inner.warnings.is_empty());
            report
        };
        headings.map(describe).collect()
    }

    fn warnings(&self, id: HeadingId) -> impl Iterator<Item = Warning> {
        let own = self.races.iter().filter(move |race| race.heading == id);
        own.map(|race| self.warning(race)).unique_by(|warning| warning.variable.clone())
    }

    fn warning(&self, race: &Race) -> Warning {
        let (directive, ends) = (&self.program.headings[race.heading].name, &race.ends);
        let spans = ends.each_ref().map(|end| self.places.reference(end.at));
        let name = match race.variable {
            Some(variable) => self.program.variables[variable].name.clone(),
            None => root(
                spans[usize::from(ends[0].mode == Mode::Read)]
                    .text()
                    .trim_start_matches(['*', '(', '&', ' ']),
            )
            .into(),
        };
        let [first, second] = [0, 1].map(|nth| match ends[nth].mode {
            Mode::Combine => format!("stores its result in {name}"),
            mode => format!(
                "{} {}",
                verbs(mode).0,
                Some(spans[nth].words())
                    .filter(|_| race.variable.is_none() || !self.is_scalar(race))
                    .unwrap_or(name.clone())
            ),
        });
        let party = match race.between {
            Parties::Threads => "thread",
            Parties::Teams => "team",
            Parties::Tasks => "task",
        };
        let (rule, claim) = match race.cause {
            Cause::SharedTemporary => (Rule::SharedVariable, format!("shares {name}")),
            _ => (Rule::DataRace, format!("allows a race on {name}")),
        };
        let collision = match first == second {
            true => format!("one {party} {first} while another does too"),
            false => format!("one {party} {first} while another {second}"),
        };
        let ([first_span, second_span], [early, late]) = (spans, ends.each_ref().map(|end| self.label(end)));
        let evidence = match first_span == second_span {
            true => vec![(first_span, format!("{early} by one {party}, and {late} by another"))],
            false => vec![
                (first_span, format!("{early} by one {party}")),
                (second_span, format!("{late} by another")),
            ],
        };
        let [source, sink] = ends.each_ref().map(|end| self.counters(end).collect());
        let has_iterations = ends.iter().any(|end| !end.counters.is_empty());
        Warning {
            rule,
            message: format!("`{directive}` {claim}: {collision}"),
            help: self.remedy(race, &name),
            witness: has_iterations.then(|| Witness { source, sink, parameters: Default::default() }),
            evidence,
            variable: name,
        }
    }

    fn is_scalar(&self, race: &Race) -> bool {
        race.variable.is_some_and(|variable| self.program.variables[variable].scalar.is_some())
    }

    fn counters(&self, end: &End) -> impl Iterator<Item = (String, i64)> {
        end.counters.iter().map(|&(variable, value)| (self.program.variables[variable].name.clone(), value))
    }

    /// "written at i = 0".
    fn label(&self, end: &End) -> String {
        let values = self.counters(end).map(|(name, value)| format!("{name} = {value}")).join(", ");
        format!("{}{}{values}", verbs(end.mode).1, if values.is_empty() { "" } else { " at " })
    }

    fn remedy(&self, race: &Race, name: &str) -> Option<String> {
        let [start, end] = self.program.headings[race.heading].body;
        // A clause does not reach into the functions that the region calls.
        let is_in_callee = race.ends.iter().any(|own| !(start..end).contains(&own.at));
        let is_static = race.variable.is_some_and(|id| self.program.variables[id].storage == Storage::Static);
        Some(match race.cause {
            Cause::SharedTemporary if is_in_callee && is_static => format!("make {name} a local variable, or `threadprivate`"),
            Cause::SharedTemporary => format!("if each thread needs its own {name}, declare it in the region or use `private({name})`"),
            Cause::SharedUpdate if self.is_scalar(race) && !is_in_callee => {
                "use a `reduction` clause, or put each update under `#pragma omp atomic` or `critical`".into()
            }
            Cause::SharedUpdate => "put each update under `#pragma omp atomic` or `critical`".into(),
            Cause::MissingBarrier => "no barrier lies between the two; `nowait`, `master` and `distribute` end without one".into(),
            Cause::MismatchedLocks => "both must be atomic, hold the same lock, or have a barrier between them".into(),
            Cause::LockAcrossTeams => "`critical` and locks bind only the threads of one team, so use `atomic` or a `reduction` clause".into(),
            Cause::MissingTaskOrder => "put the two in order with `taskwait`, `taskgroup` or `depend`, or give each task its own copy".into(),
            Cause::Other => return None,
        })
    }
}

fn verbs(mode: Mode) -> (&'static str, &'static str) {
    match mode {
        Mode::Read => ("reads", "read"),
        Mode::Write => ("writes", "written"),
        Mode::Update => ("updates", "updated"),
        Mode::Combine => ("updates", "updated at the end of this"),
    }
}
