//! How accesses move along a loop of the schedule.

use std::collections::BTreeMap;

use ir::{Access, Affine, Assign, BinaryOp, Expr, ExprKind, MathFunction, Nest, Statement, VarId};
use itertools::Itertools;
use opt::transform::Leaf;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stride {
    Still,
    Forward,
    Backward,
    /// Within one row, skipping elements.
    Skipping,
    /// From row to row, or in no pattern.
    Far,
}

impl Stride {
    /// Whether a vector of such elements is one plain load.
    pub fn is_contiguous(self) -> bool {
        matches!(self, Self::Still | Self::Forward)
    }
}

/// How a leaf's counters change in one step of a loop. It is empty if the leaf does not extend along that.
#[derive(Clone, Default)]
pub struct Direction(pub BTreeMap<VarId, i64>);

impl Direction {
    pub fn new(statement: &Statement, leaf: &Leaf, level: usize) -> Self {
        Self(Self::solve(statement, leaf, level).unwrap_or_default())
    }

    fn solve(Statement { loops, .. }: &Statement, leaf: &Leaf, level: usize) -> Option<BTreeMap<VarId, i64>> {
        let rows = leaf.rows.iter().enumerate().filter(|(_, row)| row.is_linear()).collect_vec();
        let mut changes = BTreeMap::<VarId, i64>::new();
        let missing = |row: &Affine, at: usize, changes: &BTreeMap<VarId, i64>| {
            i64::from(at == level)
                - changes.iter().map(|(&counter, by)| row.slope(counter).unwrap_or(0) * by).sum::<i64>()
        };
        while changes.len() < loops.len() {
            let (counter, by) = rows.iter().find_map(|&(at, row)| {
                let counters = loops.iter().map(|source| source.counter);
                let counter = counters
                    .filter(|own| row.mentions(*own) && !changes.contains_key(own))
                    .exactly_one()
                    .ok()?;
                Some((counter, missing(row, at, &changes) / row.slope(counter)?))
            })?;
            changes.insert(counter, by);
        }
        let consistent = rows.iter().all(|&(at, row)| missing(row, at, &changes) == 0);
        changes.retain(|_, by| *by != 0);
        let step = loops
            .iter()
            .filter(|source| changes.contains_key(&source.counter))
            .map(|source| source.step.abs())
            .max()?;
        consistent.then(|| changes.into_iter().map(|(counter, by)| (counter, by * step)).collect())
    }

    pub fn stride(&self, nest: &Nest, access: &Access) -> Stride {
        match self.changes(nest, access).as_deref() {
            Some(all) if all.iter().all(|&change| change == 0) => Stride::Still,
            Some([outer @ .., last]) if outer.iter().all(|&change| change == 0) => match last {
                1 => Stride::Forward,
                -1 => Stride::Backward,
                _ => Stride::Skipping,
            },
            _ => Stride::Far,
        }
    }

    /// How the subscripts change, if always alike.
    pub fn changes(&self, nest: &Nest, access: &Access) -> Option<Vec<i64>> {
        let change =
            |index: &Expr| self.0.iter().map(|(&counter, by)| Some(index.slope(counter)? * by)).sum();
        let changes: Option<Vec<i64>> = access.subscripts.iter().map(change).collect();
        // A temporary changes with all that it was computed from.
        let is_temporary = |load: &Access| !nest.arrays[load.array].is_memory();
        changes.filter(|_| {
            self.0.is_empty() || !access.subscripts.iter().flat_map(Expr::loads).any(is_temporary)
        })
    }

    /// How many elements it moves, if that is a constant.
    pub fn distance(&self, nest: &Nest, access: &Access) -> Option<i64> {
        nest.arrays[access.array].distance(&self.changes(nest, access)?)
    }

    /// Whether it moves to the next element, or to the same member of the next small struct.
    pub fn is_along_row(&self, nest: &Nest, access: &Access) -> bool {
        self.stride(nest, access) == Stride::Forward || matches!(self.distance(nest, access), Some(1..=4))
    }

    /// The access so many steps later.
    pub fn moved(&self, access: &Access, steps: i64) -> Access {
        self.0.iter().fold(access.clone(), |access, (&counter, by)| access.moved(counter, steps * by))
    }
}

/// The distinct reads and the write, in the program's own memory.
pub fn memory_accesses<'a>(nest: &Nest, assign: &'a Assign) -> Vec<&'a Access> {
    let all = assign.loads().unique().chain([&assign.target]);
    all.filter(|access| nest.arrays[access.array].is_memory()).collect()
}

pub fn library_calls(assign: &Assign) -> impl Iterator<Item = MathFunction> {
    let parts = assign.inputs().flat_map(Expr::parts);
    parts.filter_map(|part| if let ExprKind::Call(function, _) = part.kind { Some(function) } else { None })
}

/// Whether it stands a good chance of running in lanes of 16 bits or fewer.
pub fn has_small_integers(nest: &Nest, assign: &Assign) -> bool {
    assign.types().iter().all(|ty| ty.is_index())
        && memory_accesses(nest, assign).iter().all(|access| nest.arrays[access.array].element.bytes <= 2)
}

/// How many times more lanes it gets in an innermost loop than its `int`s would have. No unit multiplies or shifts bytes.
pub fn narrowing(nest: &Nest, assign: &Assign) -> usize {
    use BinaryOp::{Divide, Multiply, Remainder, ShiftLeft, ShiftRight};
    let widens = |part: &Expr| {
        matches!(part.kind, ExprKind::Binary(Multiply | Divide | Remainder | ShiftLeft | ShiftRight, _))
    };
    let has_bytes =
        memory_accesses(nest, assign).iter().all(|access| nest.arrays[access.array].element.bytes == 1);
    match has_small_integers(nest, assign) {
        true if has_bytes && !assign.inputs().flat_map(Expr::parts).any(widens) => 4,
        true => 2,
        false => 1,
    }
}
