//! Copy-in and copy-out: what must be moved to a device and back, for each of the user's arrays.

use ir::{Access, Addressing, ArrayId, ArrayKind, Condition, Nest, Reason, Reference};
use itertools::Itertools;

use super::error::Result;
use super::footprint::{self, Footprint, Level, Use};
use crate::polyhedra::{Range, Solver};

#[derive(Debug, Clone)]
pub struct Transfer {
    pub array: ArrayId,
    /// For each subscript, a range that covers its values. It may cover elements that do not exist.
    pub touched: Vec<Range>,
    /// The way through those elements. In a table, it loads only pointers that the nest is sure to.
    pub rows: Vec<Level>,
    /// The same for those that may be written.
    pub written: Option<Vec<Level>>,
    /// The sizes for which all of `written` is sure to be.
    pub fills: Condition,
    pub is_read: bool,
}

pub fn find(nest: &mut Nest, solver: &Solver) -> Result<Vec<Transfer>> {
    let statements = nest.statements();
    let mut uses = footprint::uses(nest, &statements);
    uses.retain(|(_, reference)| nest.arrays[reference.access.array].is_memory());
    uses.sort_by_key(|(_, reference)| reference.access.array);
    let of_array = |own: &[Use]| {
        let Access { array, at, .. } = own[0].1.access;
        let found = transfer(nest, array, own, solver)?;
        found.ok_or_else(|| Reason::UnboundedCopy(nest.arrays[array].name.clone()).at(at).into())
    };
    uses.chunk_by(|a, b| a.1.access.array == b.1.access.array).map(of_array).collect()
}

fn transfer(nest: &mut Nest, array: ArrayId, uses: &[Use], solver: &Solver) -> Result<Option<Transfer>> {
    let Some(touched) = ranges(nest, array, uses, solver)? else { return Ok(None) };
    let stores = uses.iter().filter(|(_, reference)| reference.writes).cloned().collect_vec();
    let (rows, written, fills) = if let Addressing::Table(_) = nest.arrays[array].addressing {
        let Some(Footprint::Rows(rows)) = footprint::plain(nest, array, uses, solver)? else {
            return Ok(None);
        };
        (rows.clone(), Some(rows), Condition::FALSE)
    } else if stores.is_empty() {
        (levels(nest, &touched), None, Condition::FALSE)
    } else {
        let written = ranges(nest, array, &stores, solver)?.unwrap_or(touched.clone());
        let fills = fills(nest, &written, &stores, solver)?;
        (levels(nest, &touched), Some(levels(nest, &written)), fills)
    };
    let (written, is_read) = (written.filter(|_| !stores.is_empty()), stores.len() < uses.len());
    Ok(Some(Transfer { array, touched, rows, written, fills, is_read }))
}

fn ranges(nest: &mut Nest, array: ArrayId, uses: &[Use], solver: &Solver) -> Result<Option<Vec<Range>>> {
    let references = uses.iter().map(|(_, reference)| reference).collect_vec();
    let mut ranges = Vec::new();
    for dimension in 0..references[0].access.subscripts.len() {
        let declared = &nest.arrays[array];
        let length = match (dimension.checked_sub(1), &declared.addressing, &declared.kind) {
            (None, Addressing::Direct | Addressing::Through(_), ArrayKind::Object { rows, .. }) => {
                rows.map(Into::into)
            }
            (Some(inner), Addressing::Direct, _) => declared.extents.get(inner).cloned(),
            _ => None,
        };
        let range = if footprint::are_affine(&references, dimension) {
            Some(footprint::affine_range(nest, &references, dimension, solver)?)
        } else {
            let whole = length.map(|length| footprint::dense(0.into(), length - 1));
            whole.or_else(|| footprint::inspected_range(nest, uses, dimension))
        };
        let Some(range) = range else { return Ok(None) };
        ranges.push(Range { step: 1, ..range });
    }
    Ok(Some(ranges))
}

fn levels(nest: &mut Nest, ranges: &[Range]) -> Vec<Level> {
    let level = |range| Level { subscript: nest.add_counter("row"), range, when: Condition::TRUE };
    ranges.iter().cloned().map(level).collect()
}

/// The sizes for which each element within `ranges` is stored to, whatever the data.
fn fills(nest: &Nest, ranges: &[Range], stores: &[Use], solver: &Solver) -> Result<Condition> {
    // The ends of a range stand in for an access that is not affine, and are not sure to be stored.
    let is_sure = |(statement, Reference { access, certain, .. }): &&Use| {
        *certain && *access == statement.assign.target && access.indices().is_some()
    };
    let sure = stores.iter().filter(is_sure).map(|(_, store)| store).collect_vec();
    let missed = footprint::unwritten(nest, &[], ranges, &sure, solver)?;
    Ok(!solver.test(&missed.parameters()?, &solver.everywhere()?)?)
}
