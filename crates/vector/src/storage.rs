//! Storage allocation: the largest private arrays move to scratch memory, until the rest fit on the stack.
//!
//! ```text
//! double row[n]   =>   double row[n] = &row_memory[slot * row_share]
//! ```

use std::collections::BTreeMap;

use ir::{Access, Affine, ArrayId, BinaryOp, Class, Expr, Type, VarId};
use itertools::Itertools;
use opt::lower::Program;

use crate::{Home, Kernel, Name, Slab, Stmt};

/// For all arrays of a nest together. The original may run on a stack of 16 KiB.
const STACK_BYTES: i64 = 4096;
const BYTE: Type = Type::new(Class::Signed, 1, "char");

pub fn allocate(kernel: &mut Kernel, program: &Program) {
    // The bytes for one element of each array, in the instance that has most lanes and copies.
    let widths = kernel.locals.iter().filter_map(|(&id, local)| {
        let Home::Stack(array) = local.home else { return None };
        let copies = elements(&kernel.nest.arrays[id].extents[program.buffers.get(&array)?.extents.len()..]);
        Some((array, copies * local.ty.lanes().unwrap_or(1) as i64 * i64::from(local.ty.element().bytes)))
    });
    let widths = widths.into_grouping_map().max().into_iter();
    let size = |(array, bytes): &(ArrayId, i64)| match &program.buffers[array] {
        buffer if buffer.on_heap => i64::MAX,
        buffer => bytes * elements(&buffer.extents),
    };
    let mut total = 0i64;
    let too_large = widths.sorted_by_key(|entry| (size(entry), entry.0)).filter(|entry| {
        total = total.saturating_add(size(entry));
        total > STACK_BYTES
    });

    let mut slabs = BTreeMap::new();
    for (array, bytes) in too_large.sorted() {
        let name = &program.nest.arrays[array].name;
        let memory = kernel.nest.add_private(format!("{name}_memory"), BYTE, vec![]);
        let share = kernel.nest.add_counter(format!("{name}_share"));
        kernel.nest.arrays[memory].extents = vec![share.into()];
        kernel.parameters.extend([Name::Array(memory), Name::Var(share)]);
        let extents = program.buffers[&array].extents.clone();
        slabs.insert(array, Slab { memory, share, bytes, extents, for_each_thread: false });
    }
    let mut body = std::mem::take(&mut kernel.main.body);
    move_to_slabs(kernel, &mut body, &mut slabs, None);
    kernel.main.body = body;
    kernel.threads = (!slabs.is_empty()).then(|| kernel.nest.add_counter("threads"));
    kernel.parameters.extend(kernel.threads.map(Name::Var));
    kernel.slabs = slabs.into_values().collect();
}

fn elements(extents: &[Affine]) -> i64 {
    extents.iter().filter_map(Affine::as_constant).map(|extent| extent.max(1)).product()
}

/// In a task, `slot` is the number of its thread.
fn move_to_slabs(
    kernel: &mut Kernel,
    block: &mut [Stmt],
    slabs: &mut BTreeMap<ArrayId, Slab>,
    slot: Option<VarId>,
) {
    for stmt in block {
        if let Stmt::Declare(local, address) = stmt
            && let Some(local) = kernel.locals.get_mut(local)
            && let Home::Stack(array) = local.home
            && let Some(slab) = slabs.get_mut(&array)
        {
            local.home = Home::Scratch;
            slab.for_each_thread |= slot.is_some();
            let own = |slot| Expr::binary(BinaryOp::Multiply, Expr::index(slot), Expr::index(slab.share));
            let subscripts = vec![slot.map_or(Expr::index(0), own)];
            *address =
                Some(kernel.address(Access { array: slab.memory, subscripts, at: Default::default() }));
        }
        let slot = if let Stmt::Parallel(parallel) = stmt { Some(parallel.parameters[3]) } else { slot };
        stmt.blocks_mut().into_iter().for_each(|block| move_to_slabs(kernel, block, slabs, slot));
    }
}
