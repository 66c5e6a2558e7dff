//! Loops. The body runs once, for a symbolic iteration, and all that the loop changes is unknown but its counters.

use frontend::construct::{HeadingId, Private, Task};
use frontend::program::{Expr, Loop, Qualifier, Reference, Scalar, VariableId};
use ir::{Affine, BinaryOp, Condition, VarId};
use itertools::Itertools;

use super::branches::Jump;
use super::{Events, Executor};
use crate::context::{self, GuardKind, Phase, Scope, ScopeId};
use crate::effects::Effects;
use crate::symbols::{Bound, Meaning};

/// A serial loop around a region is also run exactly for so many iterations, in which it is known where its pointers lead.
const PEELED: usize = 2;

/// What a directive does with the next `count` nested loops.
#[derive(Clone, Copy)]
pub(super) struct Associated<'a> {
    pub count: usize,
    pub role: Role<'a>,
}

#[derive(Clone, Copy)]
pub(super) enum Role<'a> {
    Work(ScopeId),
    /// Each iteration is a task.
    Tasks(HeadingId, &'a Task, &'a [(VariableId, Private)]),
}

/// A variable that only the loop's step changes, by adding `sign * amount`.
struct Induction<'a> {
    variable: VariableId,
    sign: i64,
    amount: &'a Expr,
}

impl<'a> Executor<'a> {
    pub(super) fn loop_statement(&mut self, repeated: &'a Loop) {
        let associated = self.associated.take();
        self.statement(&repeated.init);
        let effects = self.summaries.of_iteration(repeated);
        if !self.is_in_region() {
            if !effects.forks {
                return self.clobber(&effects);
            }
            if effects.forks_here && !self.is_peeling {
                self.peel(repeated);
            }
        }
        let changed = self.summaries.of_statement(&repeated.body).variables;
        let inductions =
            inductions(&repeated.step).into_iter().filter(|own| !changed.contains(&own.variable));
        let starts =
            inductions.filter_map(|own| self.value_of(own.variable).map(|start| (own, start))).collect_vec();
        let (events, first_access, had_waited) =
            (self.events, self.region.accesses.len(), self.state.has_waited);
        let trip = self.symbols.fresh(Meaning::Trip(Bound::Unknown), self.depth() + 1);
        let scope = Scope::Loop(context::Loop { trip, trips: None, counter: None, outliving: vec![] });
        let mut has_counter = false;
        self.in_scope(scope, |this, id| {
            this.clobber(&effects);
            let counter = this.advance(starts, trip);
            has_counter = counter.is_some();
            if let Some(Associated { role: Role::Work(work), .. }) = associated
                && let Scope::Work(work) = &mut this.scopes[work]
            {
                work.loops.push(id);
            }
            let (trips, outliving) = this.iterate(repeated, trip, &effects, associated);
            this.scopes[id] = Scope::Loop(context::Loop { trip, trips, counter, outliving });
        });
        // After a wait in the body, the next iteration too is ordered in ways that are not followed.
        if self.state.has_waited && !had_waited && associated.is_none() {
            self.region.accesses.truncate(first_access);
        }
        let is_counted = has_counter && self.symbols[trip].meaning != Meaning::Trip(Bound::Unknown);
        if !is_counted && associated.is_none() {
            self.note_spinning(events, first_access);
        }
    }

    /// A loop that polls shared memory until something changes waits for another thread.
    fn note_spinning(&mut self, before: Events, first_access: usize) {
        let (flushes, polls) = (
            self.events.flushes > before.flushes,
            self.events.synchronized_reads > before.synchronized_reads,
        );
        if self.events.barriers == before.barriers {
            self.state.has_waited |= flushes || polls;
            if flushes {
                self.region.accesses.truncate(first_access);
            }
        }
    }

    fn peel(&mut self, repeated: &'a Loop) {
        let (entry, first_jump) = (self.copy_of_state(), self.jumps.len());
        self.is_peeling = true;
        for _ in 0..PEELED {
            let goes_on = self.test(&repeated.test);
            self.state.is_unreachable |= goes_on == Condition::FALSE;
            self.guard(goes_on, GuardKind::Branch);
            self.statement(&repeated.body);
            self.value(&repeated.step);
        }
        self.jumps.truncate(first_jump);
        (self.state, self.is_peeling) = (entry, false);
    }

    /// Gives each induction variable its value in iteration `trip`. The first is the counter.
    fn advance(&mut self, starts: Vec<(Induction<'a>, Affine)>, trip: VarId) -> Option<(VariableId, Affine)> {
        let mut counter = None;
        for (Induction { variable, sign, amount }, start) in starts {
            let step = self.quietly(amount) * sign;
            if self.symbols.depth(&step) < self.depth() {
                let distance = self.symbols.binary(BinaryOp::Multiply, step, trip.into());
                let value = self.symbols.binary(BinaryOp::Add, start, distance);
                self.assign(variable, value.clone());
                counter.get_or_insert((variable, value));
            }
        }
        counter
    }

    /// Gives the number of iterations, and the tasks that outlive theirs.
    fn iterate(
        &mut self,
        repeated: &'a Loop,
        trip: VarId,
        effects: &Effects,
        associated: Option<Associated<'a>>,
    ) -> (Option<Affine>, Vec<ScopeId>) {
        let (first_jump, events) = (self.jumps.len(), self.events);
        let head = (effects.has_barrier && self.is_whole_team()).then(|| self.begin_iteration_phase(trip));
        let test = if repeated.tests_first { self.test(&repeated.test) } else { Condition::TRUE };
        let (range, mut bound) = self.range(&test, trip, associated.is_some());
        self.guard(Condition::at_most(0, trip) & range.clone(), GuardKind::Range);
        self.note_approximation(&test);
        self.state.is_unreachable |= test == Condition::FALSE;
        let (entry, guards) = (self.copy_of_state(), self.state.context.guards.len());

        self.associated =
            associated.filter(|own| own.count > 1).map(|own| Associated { count: own.count - 1, ..own });
        let body = |this: &mut Self| {
            this.statement(&repeated.body);
            this.land(first_jump, &Jump::Continue);
        };
        match associated {
            Some(Associated { count: 1, role: Role::Tasks(heading, task, privates) }) => {
                self.task(heading, task, privates, body)
            }
            _ => body(self),
        }
        self.associated = None;
        self.value(&repeated.step);
        if !repeated.tests_first {
            self.test(&repeated.test);
        }

        let waits = (self.events.task_waits, self.events.barriers) != (events.task_waits, events.barriers);
        let is_new =
            |task: &ScopeId| !waits && !self.state.is_unreachable && !entry.context.unfinished.contains(task);
        let outliving = self.state.context.unfinished.iter().copied().filter(is_new).collect();
        let is_cut_short = self.jumps.len() > first_jump;
        if let Some(head) = head {
            let next = range.replace(trip, &(Affine::from(trip) + 1));
            self.end_iteration_phase(
                &head,
                if is_cut_short || bound == Bound::Unknown { Condition::TRUE } else { !next },
            );
        }
        self.state.context.guards.truncate(guards);
        self.land(first_jump, &Jump::Break);
        if self.state.is_unreachable {
            self.state = entry;
        }
        if is_cut_short {
            bound = Bound::Unknown;
        }
        self.symbols[trip].meaning = Meaning::Trip(bound);
        (trip_count(&range, trip), outliving)
    }

    /// As much of a loop's test as bounds its counter from above, and whether that is all of it.
    fn range(&self, test: &Condition, trip: VarId, is_shared: bool) -> (Condition, Bound) {
        let is_limit = |part: &&Condition| {
            let is_invariant =
                part.vars().into_iter().all(|id| id == trip || self.symbols[id].depth < self.depth());
            let falls = matches!(part, Condition::NonNegative(slack) if slack.slope(trip).is_some_and(|slope| slope < 0));
            // OpenMP demands that the threads agree on the bounds of a loop that they share.
            falls && (is_shared || is_invariant && !self.tests_data(part))
        };
        let limits = test.conjuncts().iter().filter_map(|part| match part {
            Condition::Any(cases) => cases.iter().find(is_limit),
            _ => Some(part).filter(is_limit),
        });
        let limits = limits.cloned().collect_vec();
        let bound = match limits.len() {
            count if count == 0 || count < test.conjuncts().len() => {
                if is_shared {
                    Bound::Symbolic
                } else {
                    Bound::Unknown
                }
            }
            _ if limits.iter().all(|limit| limit.vars().len() == 1) => Bound::Constant,
            _ => Bound::Symbolic,
        };
        (Condition::all(limits), bound)
    }

    /// An iteration begins in the phase that the one before ended in, and the first in that from before the loop.
    fn begin_iteration_phase(&mut self, trip: VarId) -> Phase {
        let mut head = self.new_phase();
        head.trips.last_mut().into_iter().for_each(|own| *own = own.clone() - 1);
        head.when = Condition::less(0, trip);
        self.change_phases(|phases| {
            phases.iter_mut().for_each(|phase| phase.when = phase.when.clone() & Condition::equal(trip, 0));
            phases.push(head.clone());
        });
        head
    }

    fn end_iteration_phase(&mut self, head: &Phase, is_last: Condition) {
        let mut tail = None;
        self.change_phases(|phases| {
            tail = phases
                .iter()
                .find(|phase| phase.id > head.id && phase.trips.len() == head.trips.len())
                .map(|phase| phase.id);
            for phase in phases.iter_mut().filter(|phase| phase.id > head.id) {
                phase.when = phase.when.clone() & is_last.clone();
            }
            phases.retain(|phase| phase.id != head.id);
        });
        self.region.continued_phases.extend(tail.map(|tail| (head.id, tail)));
    }
}

fn trip_count(range: &Condition, trip: VarId) -> Option<Affine> {
    let Condition::NonNegative(slack) = range else { return None };
    Some(slack.replace(trip, &0.into()).floor(-slack.slope(trip)?) + 1)
}

fn inductions(step: &Expr) -> Vec<Induction<'_>> {
    let scalar = |reference: &Reference| match (&*reference.address, reference.scalar, reference.qualifier) {
        (&Expr::Address(variable), Some(Scalar::Integer | Scalar::Pointer), Qualifier::Plain) => {
            Some(variable)
        }
        _ => None,
    };
    let (target, op, amount) = match step {
        Expr::Sequence(parts) => return parts.iter().flat_map(inductions).collect(),
        Expr::Update { target, op, operand, .. } => (target, *op, &**operand),
        Expr::Store(target, value) => match &**value {
            Expr::Binary(op, sides) if matches!(&sides[0], Expr::Load(old) if scalar(old) == scalar(target)) => {
                (target, *op, &sides[1])
            }
            _ => return vec![],
        },
        _ => return vec![],
    };
    let sign = [(BinaryOp::Add, 1), (BinaryOp::Subtract, -1)].into_iter().find(|&(own, _)| own == op);
    Vec::from_iter(scalar(target).zip(sign).map(|(variable, (_, sign))| Induction { variable, sign, amount }))
}
