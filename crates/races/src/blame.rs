//! Which directive a race is put down to, and what that most likely lacks.

use std::collections::BTreeMap;

use frontend::construct::HeadingId;
use ir::{Affine, VarId};

use super::concurrency::Fork;
use super::context::{Access, Mode, Scope};
use super::{Cause, End, Parties, Race};

/// The task, or else the loop that the earlier end lies in, or else the region.
pub fn heading(Fork { pair, scope, .. }: &Fork) -> Option<HeadingId> {
    let (first, headings) = (pair.ends[0], &pair.region.program.headings);
    let ended = headings.ids_where(|heading| heading.is_loop && heading.body[0] == first.at);
    let work = pair
        .work(0)
        .map(|(_, work)| work.heading)
        .or_else(|| (first.mode == Mode::Combine).then(|| ended.last())?);
    match &pair.region.scopes[*scope] {
        Scope::Task(task) => Some(task.heading),
        Scope::Team(team) => work.filter(|&own| headings[own].is_loop).or(team.heading).or(work),
        Scope::Work(_) | Scope::Loop(_) => None,
    }
}

/// `accesses` are all those to the object, in order.
pub fn race(fork: &Fork, heading: HeadingId, witness: &BTreeMap<VarId, i64>, accesses: &[&Access]) -> Race {
    let (pair, region) = (&fork.pair, fork.pair.region);
    let end = |nth: usize| {
        let access = pair.ends[nth];
        let counters = access.context.scopes[pair.level..].iter().filter_map(|&id| {
            let (variable, value) = region.as_loop(id)?.counter.as_ref()?;
            let value = if nth == 0 { value.clone() } else { pair.primed(value) };
            Some((
                *variable,
                value.substitute(&|id| witness.get(&id).copied().map(Affine::from)).as_constant()?,
            ))
        });
        End { at: access.at, mode: access.mode, counters: counters.collect() }
    };
    let variable = region.symbols.variable(pair.ends[0].base);
    Race { heading, variable, between: fork.parties, cause: cause(fork, accesses), ends: [end(0), end(1)] }
}

fn cause(Fork { pair, parties, .. }: &Fork, accesses: &[&Access]) -> Cause {
    let ([first, second], region) = (pair.ends, pair.region);
    let [first_work, second_work] = [0, 1].map(|end| pair.work(end).map(|(_, work)| work.heading));
    let is_scalar =
        region.symbols.variable(first.base).is_some_and(|id| region.program.variables[id].scalar.is_some());
    let begins_with_write = |end: usize| {
        let is_nearby =
            |access: &Access| pair.work(end).is_none_or(|(id, _)| access.context.scopes.contains(&id));
        let earliest =
            accesses.iter().find(|access| access.address == pair.ends[end].address && is_nearby(access));
        earliest.is_some_and(|access| access.mode == Mode::Write)
    };
    let both_write = first.mode != Mode::Read && second.mode != Mode::Read;
    let is_read = accesses.iter().any(|access| access.mode != Mode::Write);
    match pair.ends.map(|end| !end.context.locks.is_empty()) {
        [true, true] if *parties == Parties::Teams => Cause::LockAcrossTeams,
        _ if first.mode == Mode::Combine || second.mode == Mode::Combine => Cause::MissingBarrier,
        [true, _] | [_, true] => Cause::MismatchedLocks,
        _ if *parties == Parties::Tasks => Cause::MissingTaskOrder,
        _ if first_work != second_work => Cause::MissingBarrier,
        _ if both_write && !begins_with_write(0) => Cause::SharedUpdate,
        _ if is_scalar
            && is_read
            && (both_write || first_work.is_some())
            && (0..2).all(begins_with_write) =>
        {
            Cause::SharedTemporary
        }
        _ if both_write => Cause::Other,
        _ if first_work.is_none() => Cause::MissingBarrier,
        _ => Cause::Other,
    }
}
