//! Gives storage to private scalars and to packed copies, and readdresses their accesses.

use std::collections::BTreeMap;

use ir::{Access, Affine, ArrayId, Condition, Expr, Nest, VarId};

use super::Buffer;
use super::scan::Outline;
use crate::dependence::Analysis;
use crate::polyhedra::{Range, Solver, axes};
use crate::transform::{Cell, LoopId, Schedule, Storage, storage};

/// A larger private array goes on the heap. Lanes may need 64 copies of it.
const MAX_STACK_ELEMENTS: i64 = 128;

#[derive(Default)]
pub struct Buffers {
    pub shapes: BTreeMap<ArrayId, Buffer>,
    /// The subscripts of each private array, in its own counters and the loops' [`axes`].
    subscripts: BTreeMap<ArrayId, Vec<Affine>>,
    scopes: BTreeMap<Option<LoopId>, Vec<ArrayId>>,
    copies: BTreeMap<LoopId, Vec<Outline>>,
}

impl Buffers {
    pub fn for_privates(
        nest: &Nest,
        analysis: &Analysis,
        schedule: &Schedule,
        solver: &Solver,
    ) -> isl::Result<Self> {
        let mut buffers = Self::default();
        for (array, declared) in nest.arrays.iter() {
            let Some(Storage { scopes, cells }) = storage(schedule, nest, &analysis.statements, array) else {
                continue;
            };
            let (mut extents, mut subscripts) = (Vec::new(), Vec::new());
            for (cell, &counter) in cells.into_iter().zip(declared.private_counters().unwrap_or_default()) {
                let (extent, subscript) = match cell {
                    Cell::Fixed => continue,
                    Cell::InBlock { level, row, size } => (size.into(), offset_in_block(row, level, size)),
                    Cell::Whole => {
                        let Range { first, last, .. } = span(counter, array, analysis, solver)?;
                        (last - &first + 1, Affine::from(counter) - first)
                    }
                };
                extents.push(extent);
                subscripts.push(subscript);
            }
            extents.extend(declared.extents.clone());
            let elements = extents
                .iter()
                .try_fold(1i64, |count, extent: &Affine| count.checked_mul(extent.as_constant()?.max(1)));
            let on_heap = elements.is_none_or(|count| count > MAX_STACK_ELEMENTS);
            buffers.shapes.insert(array, Buffer { extents, on_heap });
            buffers.subscripts.insert(array, subscripts);
            scopes.into_iter().for_each(|scope| buffers.scopes.entry(scope).or_default().push(array));
        }
        Ok(buffers)
    }

    pub fn declared_in(&self, scope: Option<LoopId>) -> Vec<ArrayId> {
        self.scopes.get(&scope).cloned().unwrap_or_default()
    }

    /// The loops that fill the packed copies of `id`.
    pub fn take_copies(&mut self, id: LoopId) -> Vec<Outline> {
        self.copies.remove(&id).unwrap_or_default()
    }

    pub fn address(&self, access: &mut Access, nest: &Nest) {
        if let Some(subscripts) = self.subscripts.get(&access.array) {
            let counters = nest.arrays[access.array].private_counters().map_or(0, <[_]>::len);
            access.subscripts.splice(..counters, subscripts.iter().map(Expr::index));
        }
    }

    /// Declares a packed copy in the body of `scope`, with the loops that `fill` it.
    pub fn add_packed(&mut self, array: ArrayId, shape: Buffer, scope: LoopId, fill: Outline) {
        self.shapes.insert(array, shape);
        self.scopes.entry(Some(scope)).or_default().push(array);
        self.copies.entry(scope).or_default().push(fill);
    }
}

fn offset_in_block(row: Affine, level: usize, size: i64) -> Affine {
    row - Affine::from(axes(level + 1)[level]) * size
}

/// The values of `counter` for which `array` is used.
fn span(counter: VarId, array: ArrayId, analysis: &Analysis, solver: &Solver) -> isl::Result<Range> {
    let mut taken = solver.set(&[counter], &Condition::FALSE)?;
    for statement in analysis.statements.values() {
        if statement.assign.accesses().any(|access| access.array == array) {
            let others: Vec<_> = statement.counters().into_iter().filter(|&other| other != counter).collect();
            taken = taken.union(&solver.projection(&[counter], &others, &statement.domain)?)?;
        }
    }
    let range = solver.cover(&taken.coalesce()?, &solver.everywhere()?)?;
    Ok(range.unwrap_or(Range { first: 0.into(), last: 0.into(), step: 1 }))
}
