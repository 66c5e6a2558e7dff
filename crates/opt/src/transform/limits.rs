//! Limits on the steps that users give. What exceeds them may be legal, but would exhaust the compiler, the stack or
//! the user's patience.

use std::iter::repeat;

use ir::{Affine, Atom, MAX_COEFFICIENT, SIZE_BITS};

use super::{Context, Leaf, LoopId, Operand, PackSite, Schedule};

const MAX_STEPS: usize = 1000;
const MAX_DEPTH: usize = 20;
/// Statements, counting each piece of a split.
const MAX_LEAVES: usize = 400;
/// How often vectors and jamming repeat one statement.
const MAX_COPIES: usize = 64;
/// And all statements, with the host compiler's unrolling.
const MAX_ALL_COPIES: usize = 2048;
/// How many values a loop may run through for each iteration of the original.
const MAX_SLOPE: i64 = 256;
/// In all packed copies. They are meant for a cache.
const MAX_PACKED_ELEMENTS: i64 = 1 << 24;

/// The first limit that the schedule is past, after so many steps.
pub fn excess(schedule: &Schedule, steps: usize, context: Context) -> Option<String> {
    let placed = schedule.placed_leaves();
    let copies = |path: &[LoopId]| {
        let counts = schedule.marks(path).into_iter().flat_map(|marks| [marks.vectors, marks.jam]).flatten();
        counts.fold(1, usize::saturating_mul)
    };
    let unrolled_copies = |(path, _): &(Vec<LoopId>, &Leaf)| {
        let counts = schedule.marks(path).into_iter().filter_map(|marks| marks.unroll);
        counts.fold(copies(path), usize::saturating_mul)
    };
    let packed_elements = |(path, leaf): &(Vec<LoopId>, &Leaf)| {
        let (marks, statement) = (schedule.marks(path), &context.statements[leaf.statement]);
        let packs = (0..marks.len()).flat_map(|depth| repeat(depth).zip(marks[depth].packed.clone()));
        let operands = packs.flat_map(|(depth, array)| {
            PackSite { leaf, statement, marks: marks.clone(), depth, nest: context.nest }.operands(array)
        });
        let elements = |operand: Operand| {
            operand.dimensions.iter().map(|dimension| dimension.extent).fold(1, i64::saturating_mul)
        };
        operands.map(elements).fold(0, i64::saturating_add)
    };
    let rows = || placed.iter().flat_map(|(_, leaf)| &leaf.rows);
    Some(if steps > MAX_STEPS {
        format!("there are more than {MAX_STEPS} steps")
    } else if placed.iter().any(|(path, _)| path.len() > MAX_DEPTH) {
        format!("more than {MAX_DEPTH} loops would be inside one another")
    } else if placed.len() > MAX_LEAVES {
        format!("there would be more than {MAX_LEAVES} statements")
    } else if placed.iter().any(|(path, _)| copies(path) > MAX_COPIES) {
        format!("a statement would be repeated more than {MAX_COPIES} times")
    } else if placed.iter().map(unrolled_copies).fold(0, usize::saturating_add) > MAX_ALL_COPIES {
        format!("the statements would be repeated more than {MAX_ALL_COPIES} times in all")
    } else if rows().any(|row| slope(row) > MAX_SLOPE) {
        format!("a loop would be skewed by more than {MAX_SLOPE}")
    } else if rows().any(|row| grain(row) > MAX_COEFFICIENT || row.constant().abs() > 1 << SIZE_BITS) {
        format!("a block would hold more than {MAX_COEFFICIENT} iterations")
    } else if placed.iter().map(packed_elements).fold(0, i64::saturating_add) > MAX_PACKED_ELEMENTS {
        format!("the packed copies would hold more than {MAX_PACKED_ELEMENTS} elements")
    } else {
        return None;
    })
}

/// A bound on how much the value changes when each variable does by one, were nothing divided.
fn slope(value: &Affine) -> i64 {
    let of_atom = |atom: &Atom| atom.operands().into_iter().map(slope).max().unwrap_or(1);
    let terms = value.terms().map(|(atom, factor)| of_atom(atom).saturating_mul(factor.abs()));
    terms.fold(0, i64::saturating_add)
}

/// The most that a variable in it is divided by.
fn grain(value: &Affine) -> i64 {
    let of_atom = |atom: &Atom| {
        let inside = atom.operands().into_iter().map(grain).max().unwrap_or(1);
        if let Atom::Floor(_, divisor) = atom { inside.saturating_mul(*divisor) } else { inside }
    };
    value.terms().map(|(atom, _)| of_atom(atom)).max().unwrap_or(1)
}
