//! The ways of running loops that go together, whatever the dependences. The checker's reasoning rests on these rules.

use ir::Nest;
use itertools::Itertools;

use super::{Leaf, LoopId, Marks, Schedule, Tree};

/// The first rule that the loops around a leaf break.
pub fn clash(schedule: &Schedule, path: &[LoopId], leaf: &Leaf, nest: &Nest) -> Option<&'static str> {
    let marks = schedule.marks(path);
    let levels = |has: fn(&Marks) -> bool| marks.iter().positions(|marks| has(marks)).collect_vec();
    let [threads, lanes, jams] =
        [levels(|it| it.parallel), levels(|it| it.vectors.is_some()), levels(|it| it.jam.is_some())];
    let pipelined_in = |id| {
        schedule
            .inside(id)
            .iter()
            .filter_map(Tree::as_loop)
            .filter(|&inner| schedule.headers[inner].marks.pipelined)
            .count()
    };
    let is_led = |&level: &usize| {
        let leader = |parts| Marks { parallel: true, parts, ..Marks::default() };
        level > 0
            && *marks[level - 1] == leader(marks[level - 1].parts)
            && pipelined_in(path[level - 1]) == 1
            && !marks[level].is_blocked()
    };
    let (packs, parts) = (levels(|it| !it.packed.is_empty()), levels(|it| it.parts.is_some()));
    let blocked = || lanes.iter().chain(&jams);
    let rules = [
        (
            levels(|it| it.pipelined).iter().all(is_led),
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
