//! The OpenMP constructs, and the private copies that their clauses make.

use frontend::construct::{Construct, HeadingId, Kind, Private, Schedule};
use frontend::program::{Scalar, Stmt, VariableId};
use ir::Condition;
use itertools::Itertools;

use super::Executor;
use super::loops::{Associated, Role};
use crate::context::{GuardKind, Lock, Mode, Scope, ScopeId, Stage, Work};

impl<'a> Executor<'a> {
    pub(super) fn construct(&mut self, construct: &'a Construct) {
        let &Construct { heading, ref kind, ref privates, ref body } = construct;
        let run = |this: &mut Self| this.with_privates(privates, |this| this.statement(body));
        match kind {
            &Kind::Team { size, is_league, ref only_if } => {
                let has_threads =
                    only_if.as_ref().map_or(Condition::TRUE, |flag| !Condition::equal(self.quietly(flag), 0));
                let size = if has_threads == Condition::FALSE { Some(1) } else { size };
                let size = size.or(self.team_size.filter(|_| !is_league));
                self.in_team(Some(heading), size, is_league, self.summaries.of_statement(body), |this| {
                    this.guard(has_threads, GuardKind::Range);
                    run(this);
                });
            }
            // Inside another, or outside any region, one thread runs all of it.
            Kind::Loop { .. } | Kind::Sections { .. } if !self.is_whole_team() => run(self),
            &Kind::Loop { depth, schedule, spans_league, nowait } => {
                self.work(heading, Some(schedule), spans_league, |this, work| {
                    this.associated = Some(Associated { count: depth, role: Role::Work(work) });
                    run(this);
                    this.associated = None;
                });
                self.end_work(construct, nowait);
            }
            &Kind::Sections { nowait } => {
                let sections =
                    if let Stmt::Block(sections) = body { sections } else { std::slice::from_ref(body) };
                for section in sections {
                    self.work(heading, None, false, |this, _| {
                        this.with_privates(privates, |this| this.statement(section))
                    });
                }
                self.end_work(construct, nowait);
            }
            &Kind::Masked(number) => {
                let thread = self.team().map(|(_, _, team)| team.thread.clone()).unwrap_or_default();
                let number = number.map_or_else(|| self.symbols.opaque([]), Into::into);
                self.branch(Condition::equal(thread, number), |this, side| {
                    if side == 0 {
                        run(this);
                    }
                });
            }
            Kind::Critical(name) => self.locked(Lock::Critical(name.as_str().into()), run),
            Kind::Atomic => self.locked(Lock::Atomic, run),
            Kind::Ordered => {
                self.state.context.stage = Stage::Inside;
                run(self);
                self.state.context.stage = Stage::After;
            }
            Kind::Task(task) => self.task(heading, task, privates, |this| this.statement(body)),
            Kind::TaskLoop { depth, task } => {
                // The counters belong to the loop that makes the tasks.
                let counters =
                    privates.iter().copied().filter(|&(_, how)| how == Private::Counter).collect_vec();
                self.associated =
                    Some(Associated { count: *depth, role: Role::Tasks(heading, task, privates) });
                self.with_privates(&counters, |this| this.statement(body));
                self.associated = None;
            }
            Kind::TaskGroup => {
                let earlier = self.state.context.unfinished.clone();
                run(self);
                self.state.context.unfinished.retain(|task| earlier.contains(task));
            }
            Kind::Scope => run(self),
            Kind::Unchecked => {
                let had_waited = std::mem::replace(&mut self.state.has_waited, true);
                run(self);
                self.state.has_waited = had_waited;
            }
        }
    }

    fn locked(&mut self, lock: Lock, body: impl FnOnce(&mut Self)) {
        self.state.context.locks.push(lock.clone());
        body(self);
        self.state.context.locks.retain(|held| *held != lock);
    }

    fn work(
        &mut self,
        heading: HeadingId,
        schedule: Option<Schedule>,
        spans_league: bool,
        body: impl FnOnce(&mut Self, ScopeId),
    ) {
        let teams = self
            .state
            .context
            .phases
            .iter()
            .rev()
            .map(|&(level, _)| level)
            .take(1 + usize::from(spans_league))
            .collect();
        let (had_waited, stage) = (self.state.has_waited, std::mem::take(&mut self.state.context.stage));
        self.region.last_unknown_call = None;
        self.in_scope(Scope::Work(Work { heading, teams, schedule, loops: vec![] }), body);
        // The next section starts afresh, but a thread that has waited in a loop has done so for what follows too.
        self.state.has_waited = had_waited || self.state.has_waited && schedule.is_some();
        (self.state.context.stage, self.region.last_unknown_call) = (stage, None);
    }

    fn end_work(&mut self, construct: &Construct, nowait: bool) {
        let at = self.program.headings[construct.heading].body[0];
        for &(variable, _) in
            construct.privates.iter().filter(|(_, how)| matches!(how, Private::Reduction | Private::Last))
        {
            if self.program.variables[variable].scalar.is_some_and(|scalar| scalar != Scalar::Pointer) {
                let original = self.object(variable).into();
                self.note_bytes(at, &original, 1, Mode::Combine);
            }
        }
        if !nowait {
            self.barrier();
        }
    }

    pub(super) fn with_privates(&mut self, privates: &[(VariableId, Private)], body: impl FnOnce(&mut Self)) {
        let mut originals = Vec::new();
        for &(variable, how) in privates {
            let value = self.value_of(variable).filter(|_| how == Private::Copied);
            originals.push(self.object(variable));
            let copy = self.declare(variable);
            match value {
                Some(value) => self.assign(variable, value),
                None => self.clobber_object(copy, false),
            }
        }
        body(self);
        for (&(variable, how), original) in privates.iter().zip(originals) {
            if let Some(copy) = self.bindings().insert(variable, original) {
                self.state.memory.free(copy);
            }
            if !matches!(how, Private::Fresh | Private::Copied) {
                self.clobber_object(original, false);
            }
        }
    }
}
