//! Looks for a change that makes an illegal list legal. Only what has passed the checker is offered.

use std::cell::Cell;

use ir::Nest;
use itertools::Itertools;
use opt::dependence::Kind;
use opt::transform::{Collision, LoopId, Schedule, Step, Violation, components};

use super::Draft;
use super::directive::promise;

/// The most steps that are added to a list.
const MAX_ADDED: usize = 10;
/// The most lists that are tried for one place.
const MAX_TRIALS: usize = 250;

pub enum Remedy {
    /// The whole list, and the steps in it that are new.
    Steps {
        list: Vec<Step>,
        added: Vec<Step>,
    },
    /// A promise, which only the user can make.
    Promise(Step),
    Reassociate,
}

/// `drafts` has the nest before each step and after the last, in which the step at `blamed` has caused `collision`.
pub fn remedy(drafts: &[Draft], blamed: usize, collision: &Collision) -> Option<Remedy> {
    let last = &drafts[drafts.len() - 1];
    let is_legal_on = |nest: Nest| last.on(nest).is_ok_and(|draft| is_sound(&draft));
    if !last.nest().semantics.reassociate
        && is_legal_on(Nest {
            semantics: ir::Semantics { reassociate: true, ..last.nest().semantics },
            ..last.nest().clone()
        })
    {
        return Some(Remedy::Reassociate);
    }
    let dependence = &last.analysis().dependences[collision.dependence];
    if !dependence.is_proved() {
        return last.analysis().statements[dependence.source.statement].loops.iter().find_map(|it| {
            let mut nest = last.nest().clone();
            promise(&mut nest, &[it.at]);
            let written = &drafts[0].schedule;
            let (path, _) = written
                .placed_leaves()
                .into_iter()
                .find(|own| own.1.statement == dependence.source.statement)?;
            let id = path.into_iter().find(|&id| written.headers[id].name == nest.vars[it.counter].name)?;
            is_legal_on(nest).then(|| Remedy::Promise(Step::Independent(written.name_of(id))))
        });
    }
    if let Some(list) = regrouped(&drafts[blamed], &last.steps[blamed..]) {
        return Some(Remedy::Steps { list, added: vec![] });
    }
    // Just before a tiling, the loops are as few as they will be.
    let tiling = last.steps.iter().rposition(|step| matches!(step, Step::Tile(_) | Step::Partition(_)));
    [tiling.unwrap_or(0).max(blamed), blamed, 0].into_iter().dedup().find_map(|place| {
        let search = Search { before: &drafts[place], rest: &last.steps[place..], trials: Cell::new(0) };
        let added = search.tidied(search.extend(&[], &[], last, collision)?);
        Some(Remedy::Steps { list: merged([&last.steps[..place], &added, search.rest].concat()), added })
    })
}

/// The whole list, if `rest` begins with a distribution that is legal with other groups.
fn regrouped(before: &Draft, rest: &[Step]) -> Option<Vec<Step>> {
    let [Step::Distribute(name, _), later @ ..] = rest else { return None };
    let groups =
        components(&before.schedule, before.schedule.find(name).ok()?, before.analysis(), before.solver);
    let step = Step::Distribute(name.clone(), groups.ok().filter(|groups| groups.len() > 1)?);
    before.then([&step].into_iter().chain(later)).ok().filter(is_sound).map(|draft| draft.steps)
}

fn is_sound(draft: &Draft) -> bool {
    draft.check().is_ok() && draft.lower().is_ok()
}

/// For steps to put between a draft and the rest of its list.
struct Search<'s, 'a> {
    before: &'s Draft<'a>,
    rest: &'s [Step],
    trials: Cell<usize>,
}

impl Search<'_, '_> {
    /// With the skews and shifts of one thing brought together, if that is legal too.
    fn tidied(&self, added: Vec<Step>) -> Vec<Step> {
        let first_alike =
            |step: &Step| added.iter().position(|it| merged(vec![it.clone(), step.clone()]).len() < 2);
        let tidy = merged(added.iter().cloned().sorted_by_key(first_alike).collect());
        let is_legal = || self.before.then(tidy.iter().chain(self.rest)).is_ok_and(|draft| is_sound(&draft));
        if tidy.len() < added.len() && is_legal() { tidy } else { added }
    }

    /// With `added`, the list ends in `last`. Mends its collision, then the next one, and so on,
    /// and never breaks again a dependence that it has `mended`.
    fn extend(
        &self,
        added: &[Step],
        mended: &[usize],
        last: &Draft,
        collision: &Collision,
    ) -> Option<Vec<Step>> {
        let here = self.before.then(added).ok()?;
        // Changing the user's step before is plainer than adding one.
        let length = |more: &Vec<Step>| merged([&self.before.steps[..], &more[..1]].concat()).len();
        for more in candidates(&here.schedule, last, collision).into_iter().sorted_by_key(length) {
            let (changes_nest, added) = (changes_nest(&more[0]), merged([added, &more].concat()));
            if added.len() > MAX_ADDED || self.trials.replace(self.trials.get() + 1) >= MAX_TRIALS {
                continue;
            }
            let Ok(next) = self.before.then(added.iter().chain(self.rest)) else { continue };
            // Another nest has other dependences.
            let mended = if changes_nest { vec![] } else { [&[collision.dependence], mended].concat() };
            let has_more_storage = next.nest().arrays.ids().count() > last.nest().arrays.ids().count();
            let is_mended =
                changes_nest == has_more_storage && mended.iter().all(|&it| next.check_one(it).is_ok());
            let found = match is_mended.then(|| next.check()) {
                Some(Ok(())) => is_sound(&next).then_some(added),
                Some(Err(Violation::Dependence(breach))) => {
                    self.extend(&added, &mended, &next, &breach.collision?)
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

fn changes_nest(step: &Step) -> bool {
    matches!(step, Step::Rename(_) | Step::Expand(_))
}

/// The skews and shifts that could move the ends of a collision, the plainest first. More storage is the last resort.
fn candidates(schedule: &Schedule, last: &Draft, collision: &Collision) -> Vec<Vec<Step>> {
    let dependence = &last.analysis().dependences[collision.dependence];
    let placed = last.schedule.placed_leaves();
    // The schedule may be of the nest before a `rename`, so only names carry over.
    let [source, sink] = [&dependence.source, &dependence.sink].map(|end| {
        let own = placed.iter().filter(|(_, leaf)| leaf.statement == end.statement).collect_vec();
        let mut earlier = schedule.placed_leaves().into_iter();
        earlier
            .find(|(_, leaf)| own.iter().any(|(_, own)| own.belongs_to(&leaf.name)))
            .map(|(path, leaf)| (path, leaf.name.clone()))
    });
    let (Some(source), Some(sink)) = (source, sink) else { return vec![] };
    let (amounts, name) = (amounts(collision), |id: LoopId| schedule.name_of(id));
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
        all.extend(
            path.iter()
                .rev()
                .map(|&id| vec![Step::Shift { statement: statement.clone(), along: name(id), by }]),
        );
    }
    for &(factor, [outer, inner]) in &skews {
        all.push(vec![skew(outer, inner, factor)]);
        all.push(vec![skew(inner, outer, factor), Step::Interchange(name(outer), name(inner))]);
    }
    if dependence.kind != Kind::Flow {
        let variable = &last.nest().arrays[dependence.sink.reference.access.array].name;
        all.extend([Step::Rename, Step::Expand].map(|step| vec![step(variable.clone())]));
    }
    all
}

/// The factors and offsets that would just cancel a distance of the witness, or just outdo it.
fn amounts(Collision { witness, .. }: &Collision) -> Vec<i64> {
    let distances = witness.source.iter().zip(&witness.sink).map(|(early, late)| late.1.abs_diff(early.1));
    let distances = distances.filter(|&distance| distance != 0).chain([1]).collect_vec();
    let ratios =
        distances.iter().cartesian_product(&distances).map(|(long, &short)| long.div_ceil(short) as i64);
    let sizes = ratios.flat_map(|it| [it, it + 1]).sorted().dedup().collect_vec();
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
