//! Branches and jumps: each path gets its guard, and the states are merged where the paths join.

use std::rc::Rc;

use frontend::program::{Arm, Expr, Stmt};
use ir::{Affine, Condition};
use itertools::Itertools;

use super::expressions::negation;
use super::{Executor, State};
use crate::context::{Guard, GuardKind, Phase};
use crate::symbols::{Meaning, size};

/// A condition with more terms than this becomes a test of an opaque value.
const MAX_CONDITION: usize = 64;

#[derive(PartialEq)]
pub(super) enum Jump {
    Break,
    Continue,
    Goto(usize),
    Return(Affine),
}

impl<'a> Executor<'a> {
    pub(super) fn if_statement(&mut self, test: &'a Expr, branches: &'a [Stmt; 2]) {
        let mut test = self.test(test);
        if self.tests_data(&test) && branches.iter().any(|branch| self.needs_whole_team(branch)) {
            test = !Condition::equal(self.uniform(), 0);
        }
        self.branch(test, |this, side| this.statement(&branches[side]));
    }

    pub(super) fn switch(&mut self, value: &'a Expr, arms: &'a [Arm]) {
        let mut value = self.value(value);
        let mut bodies = arms.iter().flat_map(|arm| &arm.body);
        if self.tests_data(&Condition::equal(&value, 0)) && bodies.any(|stmt| self.needs_whole_team(stmt)) {
            value = self.uniform();
        }
        let mut leads_to = |arm: &Arm| {
            let [low, high] = arm.values?.map(|end| self.symbols.constant(end));
            Some(if low == high {
                Condition::equal(&value, low)
            } else {
                Condition::between(low, &value, high)
            })
        };
        let cases = arms.iter().map(&mut leads_to).collect_vec();
        let otherwise = self.simple(!Condition::any(cases.iter().flatten().cloned()));
        let (entry, first_jump, stops) = (self.copy_of_state(), self.jumps.len(), self.events.stops);
        self.state.is_unreachable = true;
        let bypass = cases.iter().all(Option::is_some).then_some((None, &[][..]));
        for (case, body) in cases.into_iter().zip(arms.iter().map(|arm| &arm.body[..])).chain(bypass) {
            let fallen_through = std::mem::replace(&mut self.state, entry.clone());
            self.assume(case.unwrap_or_else(|| otherwise.clone()));
            self.join(fallen_through);
            body.iter().for_each(|stmt| self.statement(stmt));
        }
        self.land(first_jump, &Jump::Break);
        if (first_jump, stops) == (self.jumps.len(), self.events.stops) {
            self.state.context.guards = entry.context.guards;
        }
    }

    /// Runs side 0 where the test holds and side 1 elsewhere.
    pub(super) fn branch(&mut self, test: Condition, mut run: impl FnMut(&mut Self, usize)) {
        if let Some(holds) = test.as_constant() {
            return run(self, usize::from(!holds));
        }
        let (entry, exits) = (self.copy_of_state(), (self.jumps.len(), self.events.stops));
        let guards = entry.context.guards.len();
        self.assume(test.clone());
        run(self, 0);
        let taken = std::mem::replace(&mut self.state, entry);
        self.assume(negation(test));
        run(self, 1);
        let other = std::mem::replace(&mut self.state, taken);
        self.join(other);
        if exits == (self.jumps.len(), self.events.stops) {
            self.state.context.guards.truncate(guards);
        }
    }

    pub(super) fn jump(&mut self, jump: Jump) {
        let state = self.copy_of_state();
        self.jumps.push((jump, state));
        self.state.is_unreachable = true;
    }

    /// Joins the jumps of one kind that have been made since there were `first`. Gives whether there are any.
    pub(super) fn land(&mut self, first: usize, kind: &Jump) -> bool {
        let landed =
            self.jumps.extract_if(first.min(self.jumps.len()).., |(jump, _)| jump == kind).collect_vec();
        let has_any = !landed.is_empty();
        landed.into_iter().for_each(|(_, state)| drop(self.join(state)));
        has_any
    }

    fn assume(&mut self, condition: Condition) {
        let symbols = condition.vars();
        let is_per_thread = symbols.iter().any(|&id| self.symbols[id].is_per_thread);
        // Under a lock, a test of shared data is the usual way to decide on an update.
        let is_selective =
            is_per_thread && self.tests_data(&condition) && self.state.context.locks.is_empty()
                || self.tests_prepared_flag(&condition);
        self.state.is_unreachable |= condition == Condition::FALSE;
        if self.is_in_region() {
            self.note_approximation(&condition);
        }
        self.guard(condition, if is_selective { GuardKind::Selective } else { GuardKind::Branch });
    }

    /// As in `if (!is_ready) set_up();` in a callee, where serial code may have done that already.
    fn tests_prepared_flag(&self, condition: &Condition) -> bool {
        let is_prepared = |id| match &self.symbols[id].meaning {
            Meaning::Loaded { address, .. } => {
                self.region.prepared.iter().any(|&object| *address == object.into())
            }
            _ => false,
        };
        let is_flag = matches!(condition, Condition::Zero(_))
            || matches!(negation(condition.clone()), Condition::Zero(_));
        is_flag
            && self.frames.len() > self.region.frames
            && self.tests_data(condition)
            && condition.vars().into_iter().all(is_prepared)
    }

    pub(super) fn note_approximation(&mut self, test: &Condition) {
        if test.vars().into_iter().any(|id| self.symbols[id].is_approximate) {
            self.guard(Condition::TRUE, GuardKind::Approximate);
        }
    }

    pub(super) fn guard(&mut self, condition: Condition, kind: GuardKind) {
        self.state.context.guards.push(Rc::new(Guard { condition, kind }));
    }

    /// Whether a branch around here may be taken by only some threads.
    pub(super) fn may_be_some_threads(&self) -> bool {
        let branches = self.state.context.guards.iter().filter(|guard| guard.kind != GuardKind::Range);
        branches.flat_map(|guard| guard.condition.values()).any(|value| self.symbols.is_per_thread(value))
    }

    /// Whether it has an unknown value that may differ between the threads.
    pub(super) fn tests_data(&self, condition: &Condition) -> bool {
        let Some(&(level, _)) = self.state.context.phases.first() else { return false };
        condition.vars().into_iter().any(|id| self.symbols.is_data(id, level))
    }

    /// OpenMP demands that all threads of a team come to a worksharing construct or a barrier, or none.
    fn needs_whole_team(&self, stmt: &Stmt) -> bool {
        let effects = self.summaries.of_statement(stmt);
        effects.shares_work || effects.has_barrier && !effects.calls_unknown
    }

    /// An unknown value on which the threads of the innermost team agree.
    fn uniform(&mut self) -> Affine {
        self.symbols
            .fresh(Meaning::Opaque, self.state.context.phases.last().map_or(0, |&(level, _)| level))
            .into()
    }

    pub(super) fn simple(&mut self, condition: Condition) -> Condition {
        if condition.values().into_iter().map(size).sum::<usize>() <= MAX_CONDITION {
            return condition;
        }
        let symbol = self.symbols.approximation(condition.values());
        // A test of counters may single out one iteration.
        self.symbols[symbol].is_per_thread |=
            condition.vars().into_iter().any(|id| self.symbols.is_exact(id));
        Condition::less(0, symbol)
    }

    /// Merges another path into this one. Gives the condition under which this one was taken.
    pub(super) fn join(&mut self, mut other: State) -> Condition {
        other.context.scopes.truncate(self.depth());
        if other.is_unreachable {
            return Condition::TRUE;
        }
        if self.state.is_unreachable {
            self.state = other;
            return Condition::FALSE;
        }
        self.steps += other.memory.size() + other.context.guards.len();
        let (own, others) = (&mut self.state.context, &mut other.context);
        let common = own.guards.iter().zip(&others.guards).take_while(|(own, other)| own == other).count();
        let paths = [own.guards.split_off(common), others.guards.split_off(common)];
        // Whatever may order accesses on either path counts for both.
        for lock in &others.locks {
            if !own.locks.contains(lock) {
                own.locks.push(lock.clone());
            }
        }
        own.stage = own.stage.max(others.stage);
        let newest = |phases: &[Phase]| phases.iter().map(|phase| phase.id).max();
        for ((_, own), (_, other)) in own.phases.iter_mut().zip(&others.phases) {
            if newest(other) > newest(own) {
                own.clone_from(other);
            }
        }
        self.state.has_waited |= other.has_waited;
        self.join_tasks(&other);

        let [taken, not_taken] = paths
            .map(|guards| self.simple(Condition::all(guards.iter().map(|guard| guard.condition.clone()))));
        if negation(taken.clone()) != not_taken && negation(not_taken.clone()) != taken {
            let either = self.simple(Condition::any([taken.clone(), not_taken]));
            self.assume(either);
        }
        let (memory, mut namer) = self.memory();
        memory.merge(&other.memory, &taken, &mut namer);
        taken
    }
}
