//! Looks for a change that makes an illegal list legal. Only what has passed the checker is offered.

use std::cell::Cell;

use ir::Nest;
use itertools::Itertools;
use opt::dependence::Kind;
use opt::transform::{Counterexample, LoopId, Schedule, Step, Violation, components};

use super::{Snapshot, promise};

/// The most steps that are added to a list.
const MAX_ADDED: usize = 10;
/// The most lists that are tried for one place.
const MAX_TRIALS: usize = 250;

/// Advice for the user. `history` has the nest before each step and after the last, and the step at `blamed` caused
/// `counterexample`.
pub fn remedy(history: &[Snapshot], blamed: usize, counterexample: &Counterexample) -> Option<String> {
    let last = &history[history.len() - 1];
    let is_legal_on = |nest: Nest| last.on(nest).is_ok_and(|snapshot| is_sound(&snapshot));
    let mut relaxed = last.nest().clone();
    relaxed.semantics.reassociate = true;
    if !last.nest().semantics.reassociate && is_legal_on(relaxed) {
        return Some("with --reassociate the list is legal, and the sum may round differently".into());
    }
    let dependence = &last.analysis().dependences[counterexample.dependence];
    if !dependence.is_proved() {
        let (source, written) = (dependence.source.statement, &history[0].schedule);
        let (path, _) = written.placed_leaves().into_iter().find(|(_, leaf)| leaf.statement == source)?;
        return last.analysis().statements[source].loops.iter().find_map(|each| {
            let mut nest = last.nest().clone();
            promise(&mut nest, &[each.at]);
            let id = *path.iter().find(|&&id| written.headers[id].name == nest.vars[each.counter].name)?;
            let step = Step::Independent(written.name_of(id));
            is_legal_on(nest).then(|| {
                format!("if no two iterations ever meet, `{step}` says so, and the list is then legal")
            })
        });
    }
    if let Some(list) = regrouped(&history[blamed], &last.steps[blamed..]) {
        return Some(offer(&list, &[]));
    }
    // Just before a tiling, the loops are as few as they will be.
    let tiling = last.steps.iter().rposition(|step| matches!(step, Step::Tile(_) | Step::Partition(_)));
    [tiling.unwrap_or(0).max(blamed), blamed, 0].into_iter().dedup().find_map(|place| {
        let search = Search { before: &history[place], rest: &last.steps[place..], trials: Cell::new(0) };
        let added = search.tidied(search.extend(&[], &[], last, counterexample)?);
        Some(offer(&merged([&last.steps[..place], &added, search.rest].concat()), &added))
    })
}

/// Words a legal list, and points out the steps in it that were `added`.
fn offer(list: &[Step], added: &[Step]) -> String {
    let added = added.iter().filter(|step| list.contains(step)).join(" ");
    let with = if added.is_empty() { String::new() } else { format!("with `{added}` ") };
    format!("{with}this list is legal: {}", list.iter().join(" "))
}

/// The whole list, if `rest` begins with a distribution that is legal with other groups.
fn regrouped(before: &Snapshot, rest: &[Step]) -> Option<Vec<Step>> {
    let [Step::Distribute(name, _), later @ ..] = rest else { return None };
    let groups =
        components(&before.schedule, before.schedule.find(name).ok()?, before.analysis(), before.solver);
    let step = Step::Distribute(name.clone(), groups.ok().filter(|groups| groups.len() > 1)?);
    before.then([&step].into_iter().chain(later)).ok().filter(is_sound).map(|snapshot| snapshot.steps)
}

fn is_sound(snapshot: &Snapshot) -> bool {
    snapshot.check().is_ok() && snapshot.lower().is_ok()
}

/// A search for steps to insert between a snapshot and the rest of its list.
struct Search<'s, 'a> {
    before: &'s Snapshot<'a>,
    rest: &'s [Step],
    trials: Cell<usize>,
}

impl Search<'_, '_> {
    /// Merges the skews of the same loops and the shifts of the same statement, if the list stays legal.
    fn tidied(&self, added: Vec<Step>) -> Vec<Step> {
        let first_alike =
            |step: &Step| added.iter().position(|other| merged(vec![other.clone(), step.clone()]).len() < 2);
        let tidy = merged(added.iter().cloned().sorted_by_key(first_alike).collect());
        let is_legal =
            || self.before.then(tidy.iter().chain(self.rest)).is_ok_and(|snapshot| is_sound(&snapshot));
        if tidy.len() < added.len() && is_legal() { tidy } else { added }
    }

    /// `last` is the result with `added` inserted. Adds steps that repair its collision, then the next one, and so
    /// on, and never breaks a `repaired` dependence again.
    fn extend(
        &self,
        added: &[Step],
        repaired: &[usize],
        last: &Snapshot,
        counterexample: &Counterexample,
    ) -> Option<Vec<Step>> {
        let here = self.before.then(added).ok()?;
        // Try first the steps that merge with the user's previous one, since the list then grows no longer.
        let length = |more: &Vec<Step>| merged([&self.before.steps[..], &more[..1]].concat()).len();
        for more in candidates(&here.schedule, last, counterexample).into_iter().sorted_by_key(length) {
            let (changes_nest, added) = (more[0].changes_nest(), merged([added, &more].concat()));
            if added.len() > MAX_ADDED || self.trials.replace(self.trials.get() + 1) >= MAX_TRIALS {
                continue;
            }
            let Ok(next) = self.before.then(added.iter().chain(self.rest)) else { continue };
            // `rename` and `expand` renumber the dependences.
            let repaired =
                if changes_nest { vec![] } else { [&[counterexample.dependence], repaired].concat() };
            let has_more_storage = next.nest().arrays.ids().count() > last.nest().arrays.ids().count();
            let is_repaired =
                changes_nest == has_more_storage && repaired.iter().all(|&nth| next.check_one(nth).is_ok());
            let found = match is_repaired.then(|| next.check()) {
                Some(Ok(())) => is_sound(&next).then_some(added),
                Some(Err(Violation::Dependence(broken))) => {
                    self.extend(&added, &repaired, &next, &broken.counterexample?)
                }
                _ => None,
            };
            if found.is_some() {
                return found;
            }
        }
        None
    }
}

/// The skews and shifts that could move the ends of a collision, the plainest first. More storage is the last resort.
fn candidates(schedule: &Schedule, last: &Snapshot, counterexample: &Counterexample) -> Vec<Vec<Step>> {
    let dependence = &last.analysis().dependences[counterexample.dependence];
    let placed = last.schedule.placed_leaves();
    // The schedule may be of the nest before a `rename`, so only names carry over.
    let [source, sink] = [&dependence.source, &dependence.sink].map(|end| {
        let own = placed.iter().filter(|(_, leaf)| leaf.statement == end.statement).collect_vec();
        let mut earlier = schedule.placed_leaves().into_iter();
        let (path, leaf) = earlier.find(|(_, leaf)| own.iter().any(|(_, own)| own.belongs_to(&leaf.name)))?;
        Some((path, leaf.name.clone()))
    });
    let (Some(source), Some(sink)) = (source, sink) else { return vec![] };
    let (amounts, name) = (amounts(counterexample), |id: LoopId| schedule.name_of(id));
    let skew = |inner, outer, factor| Step::Skew { inner: name(inner), outer: name(outer), factor };
    let common = source.0.iter().zip(&sink.0).take_while(|(a, b)| a == b).map(|(&id, _)| id).collect_vec();
    let skews =
        amounts.iter().copied().cartesian_product(common.iter().copied().array_combinations()).collect_vec();

    let mut all =
        skews.iter().map(|&(factor, [outer, inner])| vec![skew(inner, outer, factor)]).collect_vec();
    // One dependence may lead backward in several loops.
    for (&factor, level) in amounts.iter().cartesian_product(0..common.len().saturating_sub(2)) {
        all.push(common[level + 1..].iter().map(|&inner| skew(inner, common[level], factor)).collect());
    }
    for (&by, (path, statement)) in
        amounts.iter().cartesian_product([&sink, &source]).filter(|_| source != sink)
    {
        let shift = |&id| vec![Step::Shift { statement: statement.clone(), along: name(id), by }];
        all.extend(path.iter().rev().map(shift));
    }
    for &(factor, [outer, inner]) in &skews {
        all.push(vec![skew(outer, inner, factor)]);
        all.push(vec![skew(inner, outer, factor), Step::Interchange(name(outer), name(inner))]);
    }
    if dependence.kind != Kind::Flow {
        let variable = &last.nest().arrays[dependence.array()].name;
        all.extend([Step::Rename, Step::Expand].map(|step| vec![step(variable.clone())]));
    }
    all
}

/// The skew factors and shifts that would cancel a distance of the witness, or exceed it by one.
fn amounts(Counterexample { witness, .. }: &Counterexample) -> Vec<i64> {
    let distances = witness.source.iter().zip(&witness.sink).map(|(early, late)| late.1.abs_diff(early.1));
    let distances = distances.filter(|&distance| distance != 0).chain([1]).collect_vec();
    let ratios =
        distances.iter().cartesian_product(&distances).map(|(long, &short)| long.div_ceil(short) as i64);
    let sizes = ratios.flat_map(|ratio| [ratio, ratio + 1]).sorted().dedup().collect_vec();
    sizes.iter().copied().chain(sizes.iter().map(|size| -size)).collect()
}

/// Two skews or shifts of the same thing in a row become one.
fn merged(steps: Vec<Step>) -> Vec<Step> {
    let mut joined = Vec::new();
    for step in steps {
        match (joined.last_mut(), step) {
            (Some(Step::Skew { inner, outer, factor }), Step::Skew { inner: a, outer: b, factor: more })
                if (&*inner, &*outer) == (&a, &b) =>
            {
                *factor += more
            }
            (
                Some(Step::Shift { statement, along, by }),
                Step::Shift { statement: a, along: b, by: more },
            ) if (&*statement, &*along) == (&a, &b) => *by += more,
            (_, step) => joined.push(step),
        }
    }
    joined.retain(|step| !matches!(step, Step::Skew { factor: 0, .. } | Step::Shift { by: 0, .. }));
    joined
}
