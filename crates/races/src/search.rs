//! Searches the accesses of one region for races.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use frontend::construct::HeadingId;
use ir::{Affine, Condition, VarId};
use itertools::Itertools;
use opt::dependence::Witness;
use opt::polyhedra::{Budget, Solver, unprimed};

use super::concurrency::{Fork, Pair, Region};
use super::context::{Access, Guard, GuardKind, Mode};
use super::overlap::Overlap;
use super::symbols::{Bound, Meaning};
use super::{Race, blame};

/// The limits on one object in one region, and on a file.
const PAIRS_PER_OBJECT: usize = 20_000;
const QUERIES_PER_OBJECT: usize = 150;
const PAIRS_PER_FILE: usize = 2_000_000;
const QUERIES_PER_FILE: usize = 6000;
/// A race that no size decides must show within so many iterations of each loop of unknown length.
const FEW: i64 = 16;

#[derive(Default)]
pub struct Search {
    races: Vec<Race>,
    /// The objects that have a race, by directive.
    reported: BTreeSet<(HeadingId, Object)>,
    pairs: usize,
    queries: usize,
    /// The pairs of a stencil, and the copies of a region, ask the same again and again.
    answers: HashMap<Condition, bool>,
}

/// The pointer that all others on the way to some bytes were loaded from, and how many those are.
type Object = (VarId, usize);

impl Search {
    pub fn into_races(self) -> Vec<Race> {
        let places =
            |race: &Race| (race.heading, race.variable.ok_or(race.ends.each_ref().map(|end| end.at)));
        self.races.into_iter().unique_by(places).collect()
    }

    pub fn region(&mut self, region: Region, accesses: &[Access]) {
        let mut objects = BTreeMap::<Object, Vec<&Access>>::new();
        for access in accesses.iter().unique_by(|access| (&access.address, access.mode, &access.context)) {
            objects.entry(object(region, access.base)).or_default().push(access);
        }
        objects.into_iter().for_each(|(object, accesses)| self.object(region, object, &accesses));
    }

    fn object(&mut self, region: Region, object: Object, accesses: &[&Access]) {
        let last_pair = PAIRS_PER_FILE.min(self.pairs + PAIRS_PER_OBJECT);
        let last_query = QUERIES_PER_FILE.min(self.queries + QUERIES_PER_OBJECT);
        let writes = |nth: usize| accesses[nth].mode != Mode::Read;
        // Each write with itself, which is the plainest to show, and then with all others, the nearest first.
        let writers = (0..accesses.len()).filter(|&nth| writes(nth)).collect_vec();
        let pairs = (0..accesses.len()).flat_map(|distance| {
            writers.iter().flat_map(move |&nth| {
                let earlier =
                    nth.checked_sub(distance).filter(|&other| !writes(other)).map(|other| [other, nth]);
                earlier.into_iter().chain((nth + distance < accesses.len()).then_some([nth, nth + distance]))
            })
        });
        for pair in pairs {
            if self.pairs >= last_pair || self.queries >= last_query {
                return;
            }
            self.pairs += 1;
            for fork in region.forks(pair.map(|nth| accesses[nth])) {
                let Some(heading) =
                    blame::heading(&fork).filter(|&own| !self.reported.contains(&(own, object)))
                else {
                    continue;
                };
                let overlaps = if may_exclude_each_other(&fork.pair) { vec![] } else { fork.pair.overlaps() };
                let witness = overlaps.into_iter().find_map(|overlap| self.witness(&fork, overlap));
                let is_crowded = pair[0] == pair[1]
                    && fork.pair.outnumbers_its_places(|| self.solver())
                    && self.witness(&fork, Overlap::ALWAYS).is_some();
                if let Some(witness) = witness.or(is_crowded.then(BTreeMap::new)) {
                    self.reported.insert((heading, object));
                    self.races.push(blame::race(&fork, heading, &witness, accesses));
                }
            }
        }
    }

    /// For one query.
    fn solver(&mut self) -> Solver {
        self.queries += 1;
        Solver::with(Budget::BRIEF)
    }

    /// Values of the symbols for which the two ends meet, unless it takes a coincidence among unknown sizes.
    fn witness(&mut self, fork: &Fork, Overlap { equation, valid }: Overlap) -> Option<BTreeMap<VarId, i64>> {
        let (pair, symbols) = (&fork.pair, fork.pair.region.symbols);
        let both_run = with_guards(pair, fork.condition.clone() & valid, &equation);
        let unknowns = equation.vars();
        let has_sizes = unknowns.iter().any(|&id| !symbols.is_exact(unprimed(id)));
        let open_ended = unknowns
            .into_iter()
            .filter(|&id| !has_sizes && symbols[unprimed(id)].meaning == Meaning::Trip(Bound::Symbolic));
        let race = Condition::all(open_ended.map(|trip| Condition::at_most(trip, FEW)))
            & both_run.clone()
            & equation.clone();
        if race == Condition::FALSE || self.answers.get(&race) == Some(&false) {
            return None;
        }
        let solver = self.solver();
        let (counters, sizes): (Vec<_>, Vec<_>) =
            race.vars().into_iter().partition(|&id| symbols.is_exact(unprimed(id)));
        let deciding = sizes.into_iter().filter(|&id| equation.mentions(id)).collect_vec();
        let is_general =
            || solver.holds_for_large_sizes(&counters, &deciding, &both_run, &equation).unwrap_or(false);
        let is_race = solver.is_satisfiable(&race).unwrap_or(false) && (!has_sizes || is_general());
        self.answers.insert(race.clone(), is_race);
        // The guards that were left out may contradict one another.
        let is_reached = |end: &&Access| {
            solver
                .is_satisfiable(&Condition::all(
                    end.context.guards.iter().map(|guard| guard.condition.clone()),
                ))
                .unwrap_or(true)
        };
        let is_race = is_race && pair.ends.iter().all(is_reached);
        is_race.then(|| {
            let least = Witness::find(&race, &counters, &[], &solver).ok().flatten().unwrap_or_default();
            least.source.into_iter().chain(least.parameters).collect()
        })
    }
}

fn object(region: Region, base: VarId) -> Object {
    let Meaning::Loaded { address, .. } = &region.symbols[base].meaning else { return (base, 0) };
    region.symbols.base(address).map_or((base, 0), |holder| {
        let (root, loads) = object(region, holder);
        (root, loads + 1)
    })
}

/// Adds the guards of both ends, less those from before the fork that bear on nothing else.
fn with_guards(pair: &Pair, condition: Condition, equation: &Condition) -> Condition {
    let [first, second] = pair.ends.map(|end| &end.context.guards);
    let is_fixed = |guard: &Guard| guard.condition.vars().into_iter().all(|id| pair.prime(id).is_none());
    let (mut outer, own): (Vec<_>, Vec<_>) =
        first.iter().partition(|guard| second.contains(guard) && is_fixed(guard));
    let others = second
        .iter()
        .filter(|guard| !outer.contains(guard))
        .map(|guard| guard.condition.substitute(&|id| pair.prime(id)));
    let mut all =
        Condition::all(own.iter().map(|guard| guard.condition.clone()).chain(others).chain([condition]));
    loop {
        let known = &all.vars() | &equation.vars();
        let related = outer.extract_if(.., |guard| !guard.condition.vars().is_disjoint(&known)).collect_vec();
        if related.is_empty() {
            return all;
        }
        all = all & Condition::all(related.iter().map(|guard| guard.condition.clone()));
    }
}

/// Tests of data may keep two accesses apart, as the colours of a red-black sweep do, or hold for only one iteration, as
/// in a search for a key.
fn may_exclude_each_other(pair: &Pair) -> bool {
    let symbols = pair.region.symbols;
    let tests_data = |guard: &&Guard| {
        guard.kind != GuardKind::Range
            && guard.condition.vars().into_iter().any(|id| symbols.is_data(id, pair.level))
    };
    let [first, second] =
        pair.ends.map(|end| end.context.guards.iter().map(|guard| &**guard).filter(tests_data).collect_vec());
    let is_fixed = |address: &Affine| symbols.depth(address) <= pair.level;
    match pair.ends {
        [own, other] if std::ptr::eq(own, other) => {
            own.mode == Mode::Write
                && is_fixed(&own.address)
                && first
                    .iter()
                    .flat_map(|guard| guard.condition.conjuncts())
                    .any(|test| matches!(test, Condition::Zero(_)))
        }
        _ if first.is_empty() || second.is_empty() => false,
        ends => first != second || !ends.iter().all(|end| is_fixed(&end.address)),
    }
}
