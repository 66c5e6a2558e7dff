//! Reads the user's lists of steps, and finds the loop that each is for.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use frontend::{Frontend, Site};
use ir::{Nest, Node, Position, Promise, walk_mut};
use itertools::Itertools;
use opt::transform::{LoopName, Noun, Step, Which, parse_placed_steps};

use super::Rejection;
use crate::Schedule;

/// Where a list was given.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Origin {
    Pragma { file: String, line: u32 },
    Option(Schedule),
}

/// A stretch of the text of a list.
#[derive(Debug, Clone)]
pub struct Excerpt {
    pub origin: Origin,
    pub list: Arc<str>,
    pub bytes: Range<usize>,
}

/// All that the user says about one loop.
#[derive(Debug, Clone)]
pub struct Directive {
    /// None for `off`.
    pub steps: Vec<Step>,
    /// Where each was written, or `off` was.
    pub places: Vec<Excerpt>,
    /// The loop's bytes in the preprocessed text.
    span: Range<usize>,
}

/// Those of one file.
#[derive(Debug, Clone, Default)]
pub struct Directives {
    by_loop: BTreeMap<Position, Directive>,
    /// The loops that `independent` names.
    promised: Vec<Position>,
}

impl Excerpt {
    /// The first place in it where a name is an argument, or else the whole.
    pub fn narrowed_to(&self, name: &str) -> Self {
        let text = &self.list[self.bytes.clone()];
        let continues = |letter: char| letter.is_alphanumeric() || "_$.".contains(letter);
        let stands_alone = |&at: &usize| {
            at > 0 && !text[..at].ends_with(continues) && !text[at + name.len()..].starts_with(continues)
        };
        let found =
            text.match_indices(name).map(|(at, _)| at).find(stands_alone).map(|at| self.bytes.start + at);
        Self { bytes: found.map_or(self.bytes.clone(), |at| at..at + name.len()), ..self.clone() }
    }
}

impl Directive {
    /// Several lists before one loop count as one.
    fn read(lists: Vec<(Origin, &str)>, site: &Site, frontend: &dyn Frontend) -> Result<Self, Rejection> {
        let (mut steps, mut places, count) = (Vec::new(), Vec::new(), lists.len());
        for (origin, list) in lists {
            let place = |bytes| Excerpt { origin: origin.clone(), list: list.into(), bytes };
            let own = parse_placed_steps(list, &|name| frontend.constant(name)).map_err(|error| {
                let at = place(error.column - 1..error.column - 1 + error.length);
                Rejection {
                    help: Vec::from_iter(error.nearest.map(Rejection::guess)),
                    ..Rejection::new(error.cause, at)
                }
            })?;
            if own.is_empty() && count > 1 {
                return Err(Rejection::new("`off` must stand alone", place(0..list.len())));
            }
            places.extend(own.is_empty().then(|| place(0..list.len())));
            places.extend(own.iter().map(|(_, bytes)| place(bytes.clone())));
            steps.extend(own.into_iter().map(|(step, _)| step));
        }
        Ok(Self { steps, places, span: site.span.clone() })
    }

    /// Whether it only makes promises, and leaves the steps to the planner.
    fn is_hint(&self) -> bool {
        !self.steps.is_empty() && self.steps.iter().all(|step| matches!(step, Step::Independent(_)))
    }
}

impl Directives {
    /// A schedule takes the place of a loop's pragmas. One for a line without a loop is passed over.
    pub fn read(frontend: &dyn Frontend, sites: &[Site], schedules: &[Schedule]) -> Result<Self, Rejection> {
        let all = Site::all(sites);
        let mut lists = BTreeMap::<usize, Vec<_>>::new();
        for pragma in frontend.step_pragmas().iter().filter(|it| !it.line.in_system_header) {
            let origin = Origin::Pragma { file: pragma.line.file.to_string(), line: pragma.line.number };
            let Some(nth) = all.iter().position(|site| frontend.stands_before(pragma, site)) else {
                let at = Excerpt { origin, list: pragma.steps.as_str().into(), bytes: 0..pragma.steps.len() };
                return Err(Rejection::new("`#pragma loopwright` must stand directly before a loop", at));
            };
            lists.entry(nth).or_default().push((origin, &*pragma.steps));
        }
        for schedule in schedules {
            let is_meant = |site: &&Site| {
                let line = frontend.line(site.at());
                line.number == schedule.line
                    && schedule.is_for(&line.file, *line.file != *frontend.files()[0])
            };
            let list = vec![(Origin::Option(schedule.clone()), &*schedule.steps)];
            lists.extend(all.iter().position(is_meant).map(|nth| (nth, list)));
        }
        let mut directives = Self::default();
        for (nth, lists) in lists {
            let site = all[nth];
            let added =
                Directive::read(lists, site, frontend).and_then(|it| directives.add(frontend, site, it));
            added.map_err(|rejection| rejection.within(site))?;
        }
        Ok(directives)
    }

    /// Outer loops come first.
    fn add(&mut self, frontend: &dyn Frontend, site: &Site, directive: Directive) -> Result<(), Rejection> {
        let mut outer = self.by_loop.values().filter(|it| it.span.contains(&site.span.start));
        if !directive.is_hint() && outer.any(|it| !it.is_hint() && !it.steps.is_empty()) {
            let help = vec![
                "give all steps in the list of the outermost loop, which can name any loop inside".into(),
            ];
            let message = "a loop around this one has steps already";
            return Err(Rejection { help, ..Rejection::new(message, directive.places[0].clone()) });
        }
        for (step, place) in directive.steps.iter().zip(&directive.places) {
            if let Step::Independent(name) = step {
                self.promised.push(find_as_written(frontend, site, name, place)?);
            }
        }
        self.by_loop.insert(site.at(), directive);
        Ok(())
    }

    /// The one that takes the planner's place for a loop: its own, or an `off` further out.
    pub fn governing(&self, site: &Site) -> Option<&Directive> {
        let around = self.by_loop.range(..=site.at()).rev().map(|(_, it)| it);
        around.filter(|it| !it.is_hint()).find(|it| it.span.contains(&site.span.start))
    }

    /// Whether one takes the planner's place for a loop inside this one.
    pub fn reach_into(&self, site: &Site) -> bool {
        let is_inside = |it: &Directive| it.span != site.span && site.span.contains(&it.span.start);
        self.by_loop.values().any(|it| is_inside(it) && !it.is_hint())
    }

    /// The promises of a list that leaves the rest to the planner.
    pub fn hints(&self, site: &Site) -> &[Step] {
        self.by_loop.get(&site.at()).filter(|it| it.is_hint()).map_or(&[], |it| &it.steps)
    }

    /// Marks the loops that `independent` names.
    pub fn make_promises(&self, nest: &mut Nest) {
        promise(nest, &self.promised);
    }
}

pub(super) fn promise(nest: &mut Nest, loops: &[Position]) {
    walk_mut(&mut nest.body, &mut |node| match node {
        Node::Loop(it) if loops.contains(&it.at) => it.promise = Promise::Independent,
        _ => {}
    });
}

/// A promise is about a loop as it was written, and normalization must already know of it.
fn find_as_written(
    frontend: &dyn Frontend,
    nest: &Site,
    name: &LoopName,
    place: &Excerpt,
) -> Result<Position, Rejection> {
    let nest = std::slice::from_ref(nest);
    let (statements, line) = (frontend.statements(nest), |site: &Site| frontend.line(site.at()).number);
    let fits = |site: &&Site| {
        // Which variable counts a `while` loop is not known yet.
        let header = String::from_utf8_lossy(&frontend.text()[frontend.header(site)]);
        let is_in_header =
            header.split(|it: char| !it.is_alphanumeric() && it != '_').any(|it| it == name.name);
        site.counter.as_ref().map_or(is_in_header, |counter| *counter == name.name)
            && match &name.which {
                Some(Which::AtLine(wanted)) => line(site) == *wanted,
                Some(Which::Around(wanted)) => (1..)
                    .zip(&statements)
                    .any(|(nth, it)| format!("S{nth}") == *wanted && site.span.contains(&it.span.start)),
                None => true,
            }
    };
    let all = Site::all(nest);
    let name_of = |site: &&Site| {
        let is_shared = all.iter().filter(|it| it.counter == site.counter).count() > 1;
        let which = is_shared.then(|| Which::AtLine(line(site)));
        Some(LoopName { name: site.counter.clone()?, which }.to_string())
    };
    match &all.iter().copied().filter(fits).collect_vec()[..] {
        [only] => Ok(only.at()),
        [] => Err(Rejection::unknown(
            Noun::Loop,
            &name.to_string(),
            all.iter().filter_map(name_of).collect(),
            place,
        )),
        several => Err(Rejection::ambiguous(name, several.iter().filter_map(name_of).collect(), place)),
    }
}
