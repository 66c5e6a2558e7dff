//! Asks the checker about the order in which a GPU's shared-memory tiles would run a grid.
//!
//! ```text
//! parallel i, j { S1; for k: S2; S3 }   becomes   each tile of i, j: { S1; each slice of k: S2; S3 }
//! ```

use itertools::Itertools;

use crate::dependence::Analysis;
use crate::transform::{Context, LoopId, Perfecting, Schedule, Step, Tree, check, leaves};

/// Whether `id` is the innermost loop of a grid, and may be tiled with the grid's loop around it and a single loop
/// inside it. The blocks are those of a partition, so the answer holds for tiles of any size.
pub fn may_tile(schedule: &Schedule, id: LoopId, analysis: &Analysis, context: Context) -> bool {
    let is_parallel = |own: &LoopId| schedule.headers[*own].marks.parallel;
    if !context.nest.capabilities.nested_parallelism || !is_parallel(&id) {
        return false;
    }
    let outer =
        schedule.parent(id).filter(|&outer| is_parallel(&outer) && schedule.band(outer).contains(&id));
    let inner = schedule.inside(id).iter().filter_map(Tree::as_loop).exactly_one().ok();
    let band = outer.into_iter().chain([id]).chain(inner).collect_vec();
    let statements = leaves(schedule.inside(id)).iter().map(|leaf| leaf.statement).collect_vec();
    let mut tiled = schedule.clone();
    tiled.nest_perfectly(band[0], band[band.len() - 1], Perfecting::Distribute, context).is_ok()
        && tiled
            .apply(&Step::Partition(band.iter().map(|&own| (tiled.name_of(own), 2)).collect()), context)
            .is_ok()
        && check(&tiled, Some(&statements), context.nest, analysis, context.solver).is_ok()
}
