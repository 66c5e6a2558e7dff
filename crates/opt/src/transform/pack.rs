//! Packing (array copying): each iteration of a loop copies the operands that it will reuse, in the order of their use.
//!
//! ```text
//! for jb { for i, k, j: use b[k][j] }   becomes   for jb { copy b to buffer; for i, k, j: use buffer }
//! ```

use std::collections::BTreeSet;

use ir::{Affine, ArrayId, Atom, Errno, Expr, ExprKind, Nest, Statement, VarId};
use itertools::Itertools;

use super::step::{Context, Noun, Result, StepError, require};
use super::{Leaf, LoopId, Marks, Schedule};

/// A part of a statement that is computed ahead, such as `alpha * a[i][k]`.
pub struct Operand {
    pub value: Expr,
    /// The dimensions of its buffer, outermost first.
    pub dimensions: Vec<Dimension>,
}

/// An inner loop that an operand moves along, within one block of an outer loop.
pub struct Dimension {
    pub level: usize,
    /// The level of the loop over those blocks.
    pub block: usize,
    /// A block begins at this multiple of its number.
    pub scale: i64,
    pub extent: i64,
}

pub fn pack(schedule: &mut Schedule, name: &str, id: LoopId, context: Context) -> Result {
    let found = context.nest.arrays.iter().find(|(_, array)| array.name == name && array.is_memory());
    let (array, _) = found.ok_or_else(|| StepError::Unknown(Noun::Variable, name.into()))?;
    let depth = schedule.depth(id);
    let packs = |(path, leaf): &(Vec<LoopId>, &Leaf)| {
        let statement = &context.statements[leaf.statement];
        let site = PackSite { leaf, statement, marks: schedule.marks(path), depth, nest: context.nest };
        path.contains(&id) && !site.operands(array).is_empty()
    };
    require(schedule.placed_leaves().iter().any(packs), "no read of the array is reused within a tile")?;
    schedule.headers[id].marks.packed.push(array);
    Ok(())
}

/// A leaf, seen from the loop at `depth` around it.
pub struct PackSite<'a> {
    pub leaf: &'a Leaf,
    pub statement: &'a Statement,
    /// Of all loops around the leaf.
    pub marks: Vec<&'a Marks>,
    pub depth: usize,
    pub nest: &'a Nest,
}

impl PackSite<'_> {
    /// The largest parts of the statement that read `array`, are always evaluated, and fit in a buffer.
    pub fn operands(&self, array: ArrayId) -> Vec<Operand> {
        let mut found = Vec::new();
        let assign = &self.statement.assign;
        let mut pending = vec![assign.guard.as_ref().unwrap_or(&assign.value)];
        while let Some(part) = pending.pop().filter(|_| !self.statement.has_data_bounds()) {
            let reads = part.loads().filter(|read| read.array == array).collect_vec();
            // It may be no larger than a copy of what it reads.
            let is_compact = reads
                .iter()
                .any(|read| self.counters(part).into_iter().all(|counter| read.mentions(counter)));
            match self.dimensions(part).filter(|_| is_compact && self.can_move(part)) {
                Some(dimensions) => found.push(Operand { value: part.clone(), dimensions }),
                None => pending.extend(part.strict_operands()),
            }
        }
        found.into_iter().unique_by(|operand| operand.value.clone()).collect()
    }

    fn counters(&self, value: &Expr) -> BTreeSet<VarId> {
        value.vars().into_iter().filter(|&var| self.nest.is_counter(var)).collect()
    }

    fn can_move(&self, value: &Expr) -> bool {
        value.parts().all(|part| match &part.kind {
            ExprKind::Load(read) if *read == self.statement.assign.target => false,
            ExprKind::Load(read) => self.nest.arrays[read.array].is_memory() && read.indices().is_some(),
            ExprKind::Call(function, _) => function.errno == Errno::Never,
            _ => true,
        })
    }

    /// None unless each inner loop that it moves along is bounded by a tile, and something reuses it.
    fn dimensions(&self, value: &Expr) -> Option<Vec<Dimension>> {
        let (rows, counters) = (&self.leaf.rows, self.counters(value));
        let counter_of = |row: &Affine| row.vars().into_iter().exactly_one().ok();
        let inner: Vec<_> = (self.depth + 1..rows.len())
            .map(|level| Some((level, counter_of(&rows[level])?)))
            .collect::<Option<_>>()?;
        let is_known = |counter| rows.iter().any(|row| row.is_linear() && counter_of(row) == Some(counter));
        let (moving, reusing): (Vec<_>, Vec<_>) =
            inner.iter().partition(|(_, counter)| counters.contains(counter));
        if moving.is_empty() || reusing.is_empty() || !counters.iter().copied().all(is_known) {
            return None;
        }
        // The lanes of a vector are neighbours, however far out their loop is.
        let levels = moving.into_iter().map(|(level, _)| level);
        let levels = levels.sorted_by_key(|&level| self.marks[level].vectors.is_some());
        levels.map(|level| self.dimension(level).filter(|_| self.marks[level].stretch.is_none())).collect()
    }

    fn dimension(&self, level: usize) -> Option<Dimension> {
        let blocks_of = |row: &Affine| match row.as_atom() {
            Some(Atom::Floor(points, size)) => ((**points).clone(), *size),
            _ => (row.clone(), 1),
        };
        let (points, size) = blocks_of(&self.leaf.rows[level]);
        (0..level).rev().find_map(|block| {
            let (own, outer_size) = blocks_of(&self.leaf.rows[block]);
            let (scale, stretch) = (outer_size / size, self.marks[block].stretch.unwrap_or(1));
            let dimension = Dimension { level, block, scale, extent: scale * stretch };
            (own == points && outer_size % size == 0).then_some(dimension)
        })
    }
}
