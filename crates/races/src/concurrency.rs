//! May-happen-in-parallel: under which conditions on threads and iterations nothing orders two accesses.

use std::collections::HashMap;

use frontend::construct::Schedule;
use frontend::program::Program;
use ir::{Affine, Arena, Condition, VarId};
use itertools::{Itertools, iproduct};
use opt::polyhedra::primed;

use super::Parties;
use super::context::{Access, Lock, Loop, Phase, Scope, ScopeId, Stage, Team, Work};
use super::symbols::{Meaning, Symbols};

/// What the execution of a region has left behind.
#[derive(Clone, Copy)]
pub struct Region<'a> {
    pub program: &'a Program,
    pub symbols: &'a Symbols,
    pub scopes: &'a Arena<Scope>,
    /// A phase that begins an iteration of a loop, with the one that ended the iteration before: they are one.
    pub continued_phases: &'a HashMap<usize, usize>,
}

/// Two accesses that lie in one run of the first `level` scopes, and part ways there.
///
/// The symbols of the second are primed if they are deeper than that.
#[derive(Clone, Copy)]
pub struct Pair<'a> {
    pub region: Region<'a>,
    pub ends: [&'a Access; 2],
    pub level: usize,
}

/// One way for a pair to run at the same time.
pub struct Fork<'a> {
    pub pair: Pair<'a>,
    pub parties: Parties,
    /// The team or the task that makes it so.
    pub scope: ScopeId,
    pub condition: Condition,
}

impl<'a> Region<'a> {
    /// `ends` are in the order of their execution, and may be the same.
    pub fn forks(self, ends: [&'a Access; 2]) -> Vec<Fork<'a>> {
        let [first, second] = ends.map(|end| &end.context);
        let common = first.scopes.iter().zip(&second.scopes).take_while(|(own, other)| own == other).count();
        let pair = |level| Some(Pair { region: self, ends, level }).filter(Pair::shares_object);
        let inside =
            first.scopes[..common].iter().enumerate().filter_map(|(level, &id)| match &self.scopes[id] {
                Scope::Team(team) => pair(level)?.on_two_threads(id, team),
                Scope::Loop(repeated) => pair(level)?.in_two_iterations(repeated),
                Scope::Work(_) | Scope::Task(_) => None,
            });
        let running = first.scopes[common..].iter().find(|task| second.unfinished.contains(task));
        let alongside = running.and_then(|&task| pair(common)?.fork(Parties::Tasks, task, Condition::TRUE));
        inside.chain(alongside).collect()
    }

    pub fn as_loop(self, id: ScopeId) -> Option<&'a Loop> {
        if let Scope::Loop(repeated) = &self.scopes[id] { Some(repeated) } else { None }
    }
}

impl<'a> Pair<'a> {
    pub fn prime(&self, id: VarId) -> Option<Affine> {
        (self.region.symbols[id].depth > self.level).then(|| primed(id).into())
    }

    /// A value as the second end has it.
    pub fn primed(&self, value: &Affine) -> Affine {
        value.substitute(&|id| self.prime(id))
    }

    /// An object that is made after the two part ways exists once for each.
    fn shares_object(&self) -> bool {
        let mut bases = self.ends.iter().map(|end| &self.region.symbols[end.base]);
        bases.all(|base| base.depth <= self.level || matches!(base.meaning, Meaning::Loaded { .. }))
    }

    fn fork(self, parties: Parties, scope: ScopeId, condition: Condition) -> Option<Fork<'a>> {
        let [first, second] = self.ends.map(|end| &end.context.locks);
        let excludes = |(own, other): (&Lock, &Lock)| match (own, other) {
            (Lock::Atomic, Lock::Atomic) | (Lock::Hidden, Lock::Hidden) => true,
            // `critical` and OpenMP's locks bind only the threads of one team in a league.
            _ if parties == Parties::Teams => false,
            (&Lock::Object(own), &Lock::Object(other)) => self.may_be_one_lock(own, other),
            _ => own == other,
        };
        let is_open = condition != Condition::FALSE && !iproduct!(first, second).any(excludes);
        is_open.then_some(Fork { pair: self, parties, scope, condition })
    }

    fn may_be_one_lock(&self, own: Option<VarId>, other: Option<VarId>) -> bool {
        let symbols = self.region.symbols;
        let object =
            |base: Option<VarId>| base.filter(|&base| matches!(symbols[base].meaning, Meaning::Object(_)));
        object(own)
            .zip(object(other))
            .is_none_or(|(own, other)| own == other && symbols[own].depth <= self.level)
    }

    fn on_two_threads(self, id: ScopeId, team: &Team) -> Option<Fork<'a>> {
        let phases = Some(self.in_one_phase()).filter(|phases| *phases != Condition::FALSE)?;
        let threads = !Condition::equal(&team.thread, self.primed(&team.thread));
        let work = match [0, 1].map(|end| self.work(end)) {
            [Some(first), Some(second)] if first.0 == second.0 => {
                self.apart_in_one_construct(first.0, first.1)
            }
            [Some(first), Some(second)] => self.apart_in_two_constructs(first.1, second.1),
            // Nothing says which threads of an assumed team come to the code outside its constructs.
            _ if team.heading.is_none() => return None,
            [Some((_, work)), None] => self.first_chunk_on_first_thread(work, team),
            [None, Some((_, work))] => {
                self.first_chunk_on_first_thread(work, team).substitute(&|id| self.prime(id))
            }
            [None, None] => Condition::TRUE,
        };
        let parties = if team.is_league { Parties::Teams } else { Parties::Threads };
        self.fork(parties, id, Condition::all([threads, phases, work]))
    }

    /// The worksharing construct of the team at this level that an end lies in.
    pub fn work(&self, end: usize) -> Option<(ScopeId, &'a Work)> {
        self.ends[end].context.scopes.iter().find_map(|&id| match &self.region.scopes[id] {
            Scope::Work(work) if work.teams.contains(&self.level) => Some((id, work)),
            _ => None,
        })
    }

    fn in_one_phase(&self) -> Condition {
        let [first, second] = self.ends.map(|end| {
            end.context
                .phases
                .iter()
                .filter(|(level, _)| *level == self.level)
                .flat_map(|(_, phases)| phases.iter())
        });
        let id = |phase: &Phase| self.region.continued_phases.get(&phase.id).copied().unwrap_or(phase.id);
        Condition::any(iproduct!(first, second).filter(|(own, other)| id(own) == id(other)).map(
            |(own, other)| {
                let trips = other.trips.iter().map(|trip| self.primed(trip)).collect_vec();
                Condition::all([
                    Condition::same(&own.trips, &trips),
                    own.when.clone(),
                    other.when.substitute(&|id| self.prime(id)),
                ])
            },
        ))
    }

    /// Values that are equal for two iterations if those are sure to run on one thread.
    fn chunks(&self, work: &Work) -> Vec<Affine> {
        let chunk = work.schedule.and_then(|schedule| schedule.chunk).filter(|_| work.loops.len() == 1);
        let loops = work.loops.iter().filter_map(|&id| self.region.as_loop(id));
        loops.map(|repeated| Affine::from(repeated.trip).floor(chunk.unwrap_or(1))).collect()
    }

    fn differ(&self, first: &[Affine], second: &[Affine]) -> Condition {
        !Condition::same(first, &second.iter().map(|value| self.primed(value)).collect_vec())
    }

    fn apart_in_one_construct(&self, id: ScopeId, work: &Work) -> Condition {
        let mut units = self.chunks(work);
        // Each time that the team comes to it, the work may be dealt out anew.
        if !work.schedule.is_some_and(|schedule| schedule.is_static) {
            let around = self.ends[0].context.scopes[self.level..].iter().take_while(|&&outer| outer != id);
            units.extend(around.filter_map(|&outer| Some(Affine::from(self.region.as_loop(outer)?.trip))));
        }
        self.differ(&units, &units) & !self.in_order_of_iterations(work)
    }

    /// What an iteration does up to the end of its `ordered` block comes before that block in a later one.
    fn in_order_of_iterations(&self, work: &Work) -> Condition {
        let trips = work
            .loops
            .iter()
            .filter_map(|&id| Some(Affine::from(self.region.as_loop(id)?.trip)))
            .collect_vec();
        let times = [trips.clone(), trips.iter().map(|trip| self.primed(trip)).collect()];
        let stages = self.ends.map(|end| end.context.stage);
        let orders = [(0, 1), (1, 0)]
            .into_iter()
            .filter(|&(early, late)| stages[early] <= Stage::Inside && stages[late] >= Stage::Inside);
        Condition::any(orders.map(|(early, late)| Condition::precedes(&times[early], &times[late])))
    }

    /// Static schedules with equal chunks, and without those of equal length, give an iteration to the same thread.
    fn apart_in_two_constructs(&self, first: &Work, second: &Work) -> Condition {
        let Some(Schedule { is_static: true, chunk }) =
            first.schedule.filter(|_| first.schedule == second.schedule)
        else {
            return Condition::TRUE;
        };
        let lengths =
            |work: &Work| work.loops.iter().map(|&id| self.region.as_loop(id)?.trips.clone()).collect_vec();
        let differ_in_length = lengths(first).into_iter().zip(lengths(second)).any(|(own, other)| {
            own.zip(other)
                .and_then(|(own, other)| (own - other).as_constant())
                .is_some_and(|excess| excess != 0)
        });
        if differ_in_length && chunk.is_none() {
            Condition::TRUE
        } else {
            self.differ(&self.chunks(first), &self.chunks(second))
        }
    }

    fn first_chunk_on_first_thread(&self, work: &Work, team: &Team) -> Condition {
        let is_static = work.schedule.is_some_and(|schedule| schedule.is_static);
        let is_later = self.chunks(work).into_iter().map(|chunk| Condition::less(0, chunk));
        Condition::any(is_later.chain([Condition::equal(&team.thread, 0), (!is_static).into()]))
    }

    /// One end lies in a task that outlives its iteration, and the other in a later iteration.
    fn in_two_iterations(self, repeated: &Loop) -> Option<Fork<'a>> {
        let inner = self.ends.map(|end| &end.context.scopes[self.level..]);
        let has_dependences = |id: &ScopeId| matches!(&self.region.scopes[*id], Scope::Task(task) if !task.dependences.is_empty());
        // A chain through any of the iterations between them could order the two.
        if inner.iter().all(|scopes| scopes.iter().any(has_dependences)) {
            return None;
        }
        let tasks = inner.map(|scopes| scopes.iter().copied().find(|id| repeated.outliving.contains(id)));
        let trips = [repeated.trip, primed(repeated.trip)];
        let orders = [0, 1]
            .into_iter()
            .filter(|&end| tasks[end].is_some())
            .map(|end| Condition::less(trips[end], trips[1 - end]));
        self.fork(Parties::Tasks, tasks[0].or(tasks[1])?, Condition::any(orders))
    }
}
