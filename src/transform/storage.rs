//! How many cells of a private scalar a schedule keeps alive at once.
//!
//! Where its uses stay together, one variable will do. Where distribution or interchange has pulled
//! them apart, it is expanded along the counters that no common loop fixes.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::{LoopId, Schedule};
use crate::ir::{Affine, Arena, ArrayId, Atom, Nest, Statement, VarId};

/// The most elements that an expanded scalar may take on the stack.
const MAX_LOCAL_ELEMENTS: i64 = 1024;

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
pub enum Storage {
    /// Declared in the body of `scope`, or of the nest.
    Local {
        scope: Option<LoopId>,
        cells: Vec<Cell>,
    },
    Heap {
        cells: Vec<Cell>,
    },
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
    let local = cells(counters, &first.rows[..depth]);
    let elements = local.iter().map(|cell| match cell {
        Cell::Fixed => 1,
        Cell::InBlock { size, .. } => *size,
        Cell::Whole => i64::MAX,
    });
    if elements.fold(1, i64::saturating_mul) <= MAX_LOCAL_ELEMENTS {
        return Some(Storage::Local { scope: path[..depth].last().copied(), cells: local });
    }
    // One buffer serves all iterations of the loops that run strictly in turn.
    let in_turn =
        path[..depth].iter().take_while(|&&id| schedule.headers[id].marks == Default::default()).count();
    let whole = |cell| if cell == Cell::Fixed { cell } else { Cell::Whole };
    Some(Storage::Heap { cells: cells(counters, &first.rows[..in_turn]).into_iter().map(whole).collect() })
}

fn cells(counters: &[VarId], rows: &[Affine]) -> Vec<Cell> {
    let mut fixed = BTreeSet::new();
    let only_open = |row: &Affine, fixed: &BTreeSet<VarId>| {
        counters
            .iter()
            .copied()
            .filter(|counter| row.mentions(*counter) && !fixed.contains(counter))
            .exactly_one()
            .ok()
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
    counters
        .iter()
        .map(|&it| if fixed.contains(&it) { Cell::Fixed } else { in_block(it).unwrap_or(Cell::Whole) })
        .collect()
}
