//! Explicit tasks: which of them may still be running at each point.

use std::collections::BTreeSet;

use frontend::construct::{self, HeadingId, Private};
use frontend::program::{Storage, VariableId};
use itertools::Itertools;

use super::{Executor, State};
use crate::context::{Dependence, Scope, ScopeId, Task};
use crate::symbols::Meaning;

/// Tasks from before the latest so many are taken to have finished.
const MAX_TASKS: usize = 48;

impl<'a> Executor<'a> {
    pub(super) fn task(
        &mut self,
        heading: HeadingId,
        task: &'a construct::Task,
        privates: &[(VariableId, Private)],
        body: impl FnOnce(&mut Self),
    ) {
        // A task of a `taskloop` is given the values of the counters.
        let privates = privates
            .iter()
            .map(|&(variable, how)| (variable, if how == Private::Counter { Private::Copied } else { how }))
            .collect_vec();
        let is_listed = |variable: &VariableId| privates.iter().any(|(own, _)| own == variable);
        let copied = task
            .implicit
            .iter()
            .filter(|variable| !is_listed(variable) && !self.is_shared_by_team(**variable));
        let privates =
            copied.map(|&variable| (variable, Private::Copied)).chain(privates.iter().copied()).collect_vec();
        self.forget_old_tasks();
        let dependences = self.dependences(&task.dependences);
        let (parent, predecessors) = (self.current_task(), self.predecessors(&dependences));
        let is_deferred = task.is_deferred && self.team().is_some_and(|(_, _, team)| team.size != 1.into());

        let (before, had_waited) = (self.state.context.clone(), self.state.has_waited);
        self.state.context.unfinished.retain(|earlier| !predecessors.contains(earlier));
        self.steps += before.unfinished.len() * predecessors.len() / 4;
        if is_deferred {
            self.state.context.locks.clear();
        } else {
            self.events.task_waits += usize::from(!dependences.is_empty());
        }
        self.in_scope(Scope::Task(Task { heading, parent, dependences, predecessors }), |this, id| {
            this.state.created.insert(id);
            let waits = this.events.task_waits;
            this.with_privates(&privates, body);
            // A wait inside it is for its own children.
            this.events.task_waits = waits;
            if is_deferred {
                let descendants = this.state.context.unfinished.iter().copied().filter(|&later| later > id);
                this.state.context.unfinished =
                    before.unfinished.iter().copied().chain([id]).chain(descendants).collect();
                (this.state.context.locks, this.state.has_waited) = (before.locks, had_waited);
            }
        });
    }

    pub(super) fn task_wait(&mut self, dependences: &'a [construct::Dependence]) {
        let dependences = self.dependences(dependences);
        let finished = if dependences.is_empty() {
            self.children().map(|(id, _)| id).collect()
        } else {
            self.predecessors(&dependences)
        };
        self.state.context.unfinished.retain(|task| !finished.contains(task));
        self.events.task_waits += 1;
    }

    /// A task goes on running unless one of the two paths has created it and also waited for it.
    pub(super) fn join_tasks(&mut self, other: &State) {
        let paths = [&self.state, other];
        let runs = |task: &ScopeId| {
            paths.iter().all(|path| path.context.unfinished.contains(task) || !path.created.contains(task))
        };
        let unfinished =
            paths.iter().flat_map(|path| &path.context.unfinished).copied().unique().filter(runs).collect();
        self.state.context.unfinished = unfinished;
        self.state.created.extend(&other.created);
        self.forget_old_tasks();
    }

    fn forget_old_tasks(&mut self) {
        while self.state.created.len() > MAX_TASKS {
            let oldest = self.state.created.pop_first();
            self.state.context.unfinished.retain(|&task| Some(task) != oldest);
        }
    }

    fn is_shared_by_team(&self, variable: VariableId) -> bool {
        let level = self.team().map(|(level, ..)| level);
        let is_outside = |object| self.symbols[object].depth <= level.unwrap_or(0);
        let is_original = self.program.variables[variable].storage != Storage::Automatic
            && self.bound_object(variable) == self.statics.get(&variable).copied();
        is_original || level.is_some() && self.bound_object(variable).is_some_and(is_outside)
    }

    fn current_task(&self) -> Option<ScopeId> {
        self.open_scopes()
            .find(|(_, _, scope)| matches!(scope, Scope::Task(_) | Scope::Team(_)))
            .map(|(_, id, _)| id)
    }

    /// Those of the current task that may still be running.
    fn children(&self) -> impl DoubleEndedIterator<Item = (ScopeId, &Task)> {
        let parent = self.current_task();
        self.state.context.unfinished.iter().filter_map(move |&id| match &self.scopes[id] {
            Scope::Task(task) if task.parent == parent => Some((id, task)),
            _ => None,
        })
    }

    fn predecessors(&self, dependences: &[Dependence]) -> Vec<ScopeId> {
        let precedes = |task: &Task| {
            task.dependences
                .iter()
                .cartesian_product(dependences)
                .any(|(early, late)| early.may_conflict(late))
        };
        let mut found = BTreeSet::new();
        // The latest first, since it has most of the others among its own predecessors.
        for (id, task) in self.children().rev() {
            if !found.contains(&id) && precedes(task) {
                found.extend(task.predecessors.iter().copied().chain([id]));
            }
        }
        self.state.context.unfinished.iter().copied().filter(|id| found.contains(id)).collect()
    }

    fn dependences(&mut self, items: &'a [construct::Dependence]) -> Vec<Dependence> {
        let dependence = |item: &'a construct::Dependence| {
            let address = item.base.as_ref().map(|base| self.quietly(base));
            // Two pointers that were loaded or computed may well be equal.
            let is_distinct = |&base: &ir::VarId| {
                matches!(self.symbols[base].meaning, Meaning::Object(_)) || self.symbols[base].depth == 0
            };
            let base = address.as_ref().and_then(|address| self.symbols.base(address)).filter(is_distinct);
            Dependence { writes: item.writes, base, element: address.zip(item.index) }
        };
        items.iter().map(dependence).collect()
    }
}
