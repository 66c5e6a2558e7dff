//! Which marks may be combined, whatever the dependences. The legality checker relies on these rules.

use ir::Nest;
use itertools::Itertools;

use super::{Leaf, LoopId, Marks, Schedule, Tree};

/// The first rule that the loops around a leaf break.
pub fn conflict(schedule: &Schedule, path: &[LoopId], leaf: &Leaf, nest: &Nest) -> Option<&'static str> {
    let marks = schedule.marks(path);
    let levels = |has: fn(&Marks) -> bool| marks.iter().positions(|marks| has(marks)).collect_vec();
    let [threads, lanes, jams] = [
        levels(|marks| marks.parallel),
        levels(|marks| marks.vectors.is_some()),
        levels(|marks| marks.jam.is_some()),
    ];
    let pipelined_in = |id| {
        let loops = schedule.inside(id).iter().filter_map(Tree::as_loop);
        loops.filter(|&inner| schedule.headers[inner].marks.pipelined).count()
    };
    let has_leader = |&level: &usize| {
        let leader = |parts| Marks { parallel: true, parts, ..Marks::default() };
        level > 0
            && *marks[level - 1] == leader(marks[level - 1].parts)
            && pipelined_in(path[level - 1]) == 1
            && !marks[level].is_blocked()
    };
    let (packs, parts) = (levels(|marks| !marks.packed.is_empty()), levels(|marks| marks.parts.is_some()));
    let blocked = || lanes.iter().chain(&jams);
    let rules = [
        (
            levels(|marks| marks.pipelined).iter().all(has_leader),
            "a pipeline needs a plain loop directly inside its own",
        ),
        (threads.len() <= 1 || nest.capabilities.nested_parallelism, "only one of them can be parallel"),
        (lanes.len() <= 1, "only one of them can be vectorized"),
        (jams.len() <= 1, "only one of them can be jammed"),
        (lanes.is_empty() || lanes != jams, "a vectorized loop cannot be jammed; give `vectorize` a count"),
        (
            lanes.iter().all(|&level| leaf.rows[level].is_linear()),
            "lanes hold iterations, not blocks of them",
        ),
        (
            threads.iter().all(|outer| blocked().all(|inner| outer <= inner)),
            "a parallel loop cannot be inside a vectorized or jammed one",
        ),
        // Jammed iterations would all pack before the first of them had written.
        (packs.iter().all(|pack| jams.iter().all(|jam| pack < jam)), "a jammed loop cannot pack"),
        (
            parts.iter().all(|outer| packs.is_empty() && blocked().all(|inner| outer < inner)),
            "a partition goes with no packing, and with no vectorized or jammed loop around it",
        ),
    ];
    rules.into_iter().find_map(|(holds, why)| (!holds).then_some(why))
}
