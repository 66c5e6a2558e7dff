//! Storage contraction: how many cells of a private scalar a schedule keeps alive at once.
//!
//! Where its uses stay together, one variable will do. Where distribution or interchange has pulled
//! them apart, it is expanded along the counters that no common loop fixes.

use std::collections::BTreeSet;

use ir::{Affine, Arena, ArrayId, Atom, Condition, Nest, Statement, VarId};
use itertools::Itertools;

use super::{Leaf, LoopId, Schedule};

/// What becomes of one subscript of a private scalar.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Cell {
    /// The loops around the storage fix the counter.
    Fixed,
    /// The counter stays within one block of the loop at `level`.
    InBlock { level: usize, row: Affine, size: i64 },
    /// The counter takes all of its values.
    Whole,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Storage {
    /// The loop in whose body it is declared, or None for the whole nest. Each piece of a split loop has its own.
    pub scopes: Vec<Option<LoopId>>,
    pub cells: Vec<Cell>,
}

/// None for an array that is not private, or that no statement uses.
pub fn storage(
    schedule: &Schedule,
    nest: &Nest,
    statements: &Arena<Statement>,
    array: ArrayId,
) -> Option<Storage> {
    let counters = nest.arrays[array].private_counters()?;
    let mut users = schedule.placed_leaves();
    users
        .retain(|(_, leaf)| statements[leaf.statement].assign.accesses().any(|access| access.array == array));
    let whole = shared_by(&users, counters, schedule, nest)?;
    Some(by_piece(&users, counters, schedule, nest).unwrap_or(whole))
}

type User<'a> = (Vec<LoopId>, &'a Leaf);

/// One variable in each of several pieces that have no iteration in common.
fn by_piece(users: &[User], counters: &[VarId], schedule: &Schedule, nest: &Nest) -> Option<Storage> {
    let filters = users.iter().map(|(_, leaf)| &leaf.filter).unique().collect_vec();
    let is_own = |var| !nest.is_counter(var) || counters.contains(&var);
    let are_apart = |[a, b]: [&&Condition; 2]| {
        a.conjuncts()
            .iter()
            .any(|part| part.vars().into_iter().all(is_own) && b.conjuncts().contains(&!part.clone()))
    };
    if filters.len() < 2 || !filters.iter().array_combinations().all(are_apart) {
        return None;
    }
    let (mut scopes, cells) = (Vec::new(), vec![Cell::Fixed; counters.len()]);
    for filter in filters {
        let piece = users.iter().filter(|(_, leaf)| leaf.filter == *filter).cloned().collect_vec();
        scopes.extend(
            shared_by(&piece, counters, schedule, nest).filter(|storage| storage.cells == cells)?.scopes,
        );
    }
    let is_nested = |(path, _): &User| {
        scopes.iter().filter(|scope| scope.is_none_or(|id| path.contains(&id))).count() > 1
    };
    (!users.iter().any(is_nested)).then_some(Storage { scopes, cells })
}

fn shared_by(users: &[User], counters: &[VarId], schedule: &Schedule, nest: &Nest) -> Option<Storage> {
    let (path, first) = users.first()?;

    // All uses of one cell fall in one iteration of these loops.
    let shared = |&level: &usize| {
        let own =
            first.rows[level].vars().into_iter().all(|var| !nest.is_counter(var) || counters.contains(&var));
        own && users.iter().all(|(other, leaf)| {
            other.get(level) == Some(&path[level]) && leaf.rows[level] == first.rows[level]
        })
    };
    let depth = (0..path.len()).take_while(shared).count();
    // A loop whose iteration stands for a run of blocks fixes no counter.
    let fixing = |level: usize| {
        if schedule.headers[path[level]].marks.stretch.is_some() || first.rows[level].is_part() {
            0.into()
        } else {
            first.rows[level].clone()
        }
    };
    Some(Storage {
        scopes: vec![path[..depth].last().copied()],
        cells: cells(counters, &(0..depth).map(fixing).collect_vec()),
    })
}

fn cells(counters: &[VarId], rows: &[Affine]) -> Vec<Cell> {
    let mut fixed = BTreeSet::new();
    let only_open = |row: &Affine, fixed: &BTreeSet<VarId>| {
        let open = counters.iter().filter(|counter| row.mentions(**counter) && !fixed.contains(counter));
        open.copied().exactly_one().ok()
    };
    while let Some(counter) =
        rows.iter().find_map(|row| only_open(row, &fixed).filter(|&open| row.slope(open).is_some()))
    {
        fixed.insert(counter);
    }
    let in_block = |counter| {
        rows.iter().enumerate().rev().find_map(|(level, row)| match row.as_atom()? {
            Atom::Floor(row, size)
                if only_open(row, &fixed) == Some(counter) && row.slope(counter).is_some() =>
            {
                Some(Cell::InBlock { level, row: (**row).clone(), size: *size })
            }
            _ => None,
        })
    };
    let cell =
        |&counter: &VarId| if fixed.contains(&counter) { Some(Cell::Fixed) } else { in_block(counter) };
    counters.iter().map(|counter| cell(counter).unwrap_or(Cell::Whole)).collect()
}
