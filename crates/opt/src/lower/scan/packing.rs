//! Redirects the operands that loops pack to their buffers, and makes the loops that fill those.

use ir::{Access, Affine, ArrayId, Assign, Expr, Statement};
use itertools::Itertools;
use machine::CACHE_LINE;

use super::{Item, Outline, Scanner};
use crate::lower::Buffer;
use crate::polyhedra::axes;
use crate::transform::{Dimension, Header, Leaf, LoopId, Marks, Operand, PackSite};

const MAX_STACK_BYTES: i64 = 16 << 10;

/// Rows that lie a multiple of this apart compete for the same few sets of the cache.
const CONFLICT_BYTES: i64 = 1024;
/// The columns that a transposing copy takes together, so that it uses a cache line before losing it.
const TRANSPOSED_COLUMNS: usize = 4;

impl Scanner<'_> {
    /// `path` has the loops around `leaf`. An outer one goes first, and leaves the inner ones less to pack.
    pub(super) fn pack(&mut self, item: &mut Item, leaf: &Leaf, statement: &Statement, path: &[LoopId]) {
        let schedule = self.schedule;
        for (depth, &id) in path.iter().enumerate() {
            for &array in &schedule.headers[id].marks.packed {
                let site = PackSite { leaf, statement, marks: schedule.marks(path), depth, nest: &self.nest };
                for operand in site.operands(array) {
                    if item.assign.inputs().flat_map(Expr::parts).any(|part| *part == operand.value) {
                        self.pack_operand(item, &operand, array, path, depth);
                    }
                }
            }
        }
    }

    fn pack_operand(
        &mut self,
        item: &mut Item,
        operand: &Operand,
        array: ArrayId,
        path: &[LoopId],
        depth: usize,
    ) {
        let Operand { value, dimensions } = operand;
        let read = value.loads().find(|read| read.array == array).expect("an operand reads its array");
        let name = format!("{}_packed", self.nest.arrays[array].name);
        let buffer = self.nest.add_private(name, value.ty, vec![]);

        // The subscripts, where the loop at each level of the leaf stands at the level that `moved` gives.
        let element = |moved: &dyn Fn(usize) -> usize| {
            let axis = |level: usize| Affine::from(axes(moved(level) + 1)[moved(level)]);
            let subscripts = dimensions
                .iter()
                .map(|moving| Expr::index(axis(moving.level) - axis(moving.block) * moving.scale));
            Access { array: buffer, subscripts: subscripts.collect(), at: read.at }
        };
        let packed = self.nest.load(element(&|level| level));
        item.assign
            .inputs_mut()
            .for_each(|input| input.replace(&|part| (part == value).then(|| packed.clone())));

        // The copy reads in the order of memory as far as it can, and writes whole vectors.
        let place_in_source = |moving: &Dimension| {
            let vars = item.rows[moving.level].vars();
            read.subscripts.iter().rposition(|subscript| vars.iter().any(|&var| subscript.mentions(var)))
        };
        let (last, outer) = dimensions.split_last().expect("an operand moves");
        let order = outer.iter().sorted_by_key(|moving| place_in_source(moving)).chain([last]).collect_vec();
        let levels = (0..=depth).chain(order.iter().map(|moving| moving.level)).collect_vec();
        let moved = |level| levels.iter().position(|&own| own == level).expect("a block is outside or moves");
        let (counters, hidden) = item.counters.iter().partition(|&&counter| value.mentions(counter));
        let fill = Item {
            assign: Assign::new(element(&moved), value.clone()),
            stamp: vec![],
            counters,
            hidden,
            rows: levels.iter().map(|&level| item.rows[level].clone()).collect(),
            ..item.clone()
        };

        let mut marks = vec![Marks::default(); order.len()];
        let around = self.schedule.marks(path);
        marks[0].parallel = around[depth + 1..].iter().any(|marks| marks.parallel);
        if !around[..=depth].iter().any(|marks| marks.is_blocked()) {
            marks[order.len() - 1].vectors = Some(1);
            if let [.., next, _] = order[..]
                && place_in_source(next) > place_in_source(last)
            {
                marks[order.len() - 2].jam = Some(TRANSPOSED_COLUMNS);
            }
        }
        let copy = order.iter().zip(marks).rev().fold(Outline::Leaf(fill), |body, (moving, marks)| {
            let name = self.schedule.headers[path[moving.level]].name.clone();
            Outline::Loop(self.headers.add(Header { marks, ..Header::new(name) }), vec![body])
        });
        self.buffers.add_packed(buffer, shape(operand), path[depth], copy);
    }
}

fn shape(operand: &Operand) -> Buffer {
    let bytes = i64::from(operand.value.ty.bytes);
    let mut extents = operand.dimensions.iter().map(|moving| moving.extent).collect_vec();
    if let [_, .., row] = &mut extents[..]
        && *row * bytes % CONFLICT_BYTES == 0
    {
        *row += CACHE_LINE as i64 / bytes;
    }
    let on_heap = extents.iter().fold(bytes, |all, &extent| all.saturating_mul(extent)) > MAX_STACK_BYTES;
    Buffer { extents: extents.into_iter().map(Affine::from).collect(), on_heap }
}
