//! Finds data races in OpenMP regions. It looks for proof of a race, so whatever it cannot follow it passes over.
//!
//! `execute` runs the program symbolically, with calls inlined, and notes each access with its `context`: the
//! constructs, branches, barriers and locks around it. For two accesses, `concurrency` says when they may happen in
//! parallel and `overlap` when they touch the same bytes. `search` asks the solver whether both can hold.

mod blame;
mod concurrency;
mod context;
mod effects;
mod execute;
mod memory;
mod overlap;
mod pigeonhole;
mod search;
mod symbols;

use std::collections::BTreeSet;

use frontend::construct::HeadingId;
use frontend::program::{Program, VariableId};
use ir::Position;

pub use context::Mode;
use effects::Summaries;
use execute::Executor;

/// Two accesses to the same bytes, at least one of them a write, that nothing puts in order.
pub struct Race {
    /// The directive to blame.
    pub heading: HeadingId,
    /// The variable that holds the bytes, unless only pointers lead to them.
    pub variable: Option<VariableId>,
    pub between: Parties,
    pub cause: Cause,
    /// In the order in which one thread would come to them.
    pub ends: [End; 2],
}

pub struct End {
    pub at: Position,
    pub mode: Mode,
    /// The counters of the loops around it in the region, for one iteration that races.
    pub counters: Vec<(VariableId, i64)>,
}

/// What runs at the same time.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Parties {
    Threads,
    Teams,
    Tasks,
}

/// What is most likely missing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    /// Each thread sets a scalar before it reads it.
    SharedTemporary,
    /// Each thread folds something into the same place.
    SharedUpdate,
    /// The ends lie in different constructs, with no barrier between them.
    MissingBarrier,
    /// One end holds a lock or is atomic, and the other does not match it.
    MismatchedLocks,
    /// Both hold a lock, but that binds only the threads of one team.
    LockAcrossTeams,
    MissingTaskOrder,
    Other,
}

pub struct Findings {
    /// At most one for each variable of a directive.
    pub races: Vec<Race>,
    /// The accesses that a lock, a wait or a test of the thread's number may keep from racing, and those to
    /// `threadprivate` storage. A dependence between iterations proves nothing about them.
    pub protected: BTreeSet<Position>,
}

pub fn find(program: &Program) -> Findings {
    let summaries = Summaries::new(program);
    let mut executor = Executor::new(program, &summaries);
    // What a caller passes tells which pointers are the same, so the functions that nothing here calls come first.
    let uncalled = program.functions.ids().filter(|&id| !summaries.is_called(id));
    uncalled.filter(|&id| summaries.of(id).has_constructs()).for_each(|id| executor.run_from(id));
    let has_main = program.functions.values().any(|function| function.is_main);
    for (id, function) in program.functions.iter() {
        let has_other_callers = function.is_exported && !has_main && summaries.is_called(id);
        if summaries.of(id).forks_here && (has_other_callers || !executor.has_entered(id)) {
            executor.run_from(id);
        }
    }
    executor.into_findings()
}
