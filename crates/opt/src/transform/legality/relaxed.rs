//! The carried dependences that lanes and threads can still keep: reductions, prefix sums and lexically forward ones.

use ir::{Access, Affine, ArrayId, Condition, Loop, Statement};
use itertools::Itertools;

use super::{Checker, Pair, Result, Violation};
use crate::dependence::{Analysis, Dependence, Kind, Reducible};
use crate::polyhedra::{Distances, Solver};
use crate::transform::{Leaf, LoopId, Schedule, leaves};

/// The reductions whose updates a loop spreads over lanes or threads.
pub fn shared_reductions<'a>(
    schedule: &Schedule,
    id: LoopId,
    analysis: &'a Analysis,
    solver: &Solver,
) -> isl::Result<Vec<&'a Reducible>> {
    let marks = &schedule.headers[id].marks;
    if !marks.parallel && marks.vectors.is_none() {
        return Ok(vec![]);
    }
    let (inside, depth) = (leaves(schedule.inside(id)), schedule.depth(id));
    let crosses = |distance: &[Affine]| {
        Condition::same(distance, &vec![0.into(); depth]) & !Condition::equal(&distance[depth], 0)
    };
    let mut shared = Vec::new();
    'reductions: for reducible in &analysis.reducibles {
        // The updates of one cell stay in one iteration if its subscripts say which.
        let cell = reducible.reduction.cells[0].indices().unwrap_or_default();
        let updates = inside.iter().filter(|leaf| reducible.statements.contains(&leaf.statement));
        let mut rows = updates.map(|leaf| &leaf.rows[depth]);
        let is_subscript = |var| cell.iter().any(|index| index.is_linear() && index.vars() == [var].into());
        if rows.all_equal_value().is_ok_and(|row| row.vars().into_iter().all(is_subscript)) {
            continue;
        }
        for dependence in analysis.dependences.iter().filter(|dependence| reducible.covers(dependence)) {
            let [sources, sinks] = [&dependence.source, &dependence.sink]
                .map(|end| inside.iter().filter(|leaf| leaf.statement == end.statement).collect_vec());
            for (source, sink) in sources.into_iter().cartesian_product(sinks) {
                let ends = [source, sink].map(|leaf| leaf.timing(&analysis.statements, depth + 1));
                if Distances::new(solver, &dependence.pairs, ends)?.admit(crosses)? {
                    shared.push(reducible);
                    continue 'reductions;
                }
            }
        }
    }
    Ok(shared)
}

impl<'a> Checker<'a> {
    /// Whether lanes keep a carried dependence. In an innermost loop they do if it is lexically forward: all lanes
    /// finish one statement before any begins the next, and all of them read before any writes.
    pub(super) fn lanes_keep(&self, pair: &Pair, level: usize, dependence: &Dependence) -> bool {
        let is_innermost =
            self.schedule.inside(pair.loops[level]).iter().all(|tree| tree.as_loop().is_none());
        let is_forward = match pair.source.name == pair.sink.name {
            // Lanes that scatter store one after the other.
            true => {
                dependence.kind == Kind::Anti
                    || dependence.kind == Kind::Output && dependence.sink.reference.access.indices().is_none()
            }
            false => pair.in_order,
        };
        is_innermost && is_forward && dependence.source.in_memory
            || pair.is_relaxed(level, dependence)
            || self.sums_across_lanes(pair.loops[level], dependence.source.reference.access.array)
    }

    /// Whether `array` holds a running sum that the lanes of a loop work out among themselves. Its statement runs
    /// forward through the loop and is the only one to write the array; others read that iteration's sum afterwards.
    fn sums_across_lanes(&self, id: LoopId, array: ArrayId) -> bool {
        let (inside, statements) = (leaves(self.schedule.inside(id)), &self.analysis.statements);
        let assign = |leaf: &Leaf| &statements[leaf.statement].assign;
        let uses = |leaf: &&&Leaf| assign(leaf).accesses().any(|access| access.array == array);
        let mut users = inside.iter().filter(uses).peekable();
        // What a scalar held before it is replaced may be copied, by the statement just before that.
        users.next_if(|copy| {
            inside.windows(2).any(|pair| {
                let next = assign(pair[1]);
                pair[0] == **copy
                    && pair[0].rows == pair[1].rows
                    && next.replaces()
                    && next.target.array == array
                    && assign(copy).copies(&next.target)
                    && next.loads().all(|load| load.array != assign(copy).target.array)
                    && self.nest.arrays[assign(copy).target.array].private_counters().is_some()
            })
        });
        let Some(first) = users.next().filter(|leaf| self.analysis.running_sums.contains(&leaf.statement))
        else {
            return false;
        };
        let Statement { assign: sum, loops, .. } = &statements[first.statement];
        let only_reads_it = |leaf: &&Leaf| {
            let other = &statements[leaf.statement].assign;
            leaf.rows == first.rows
                && other.target.array != array
                && other.loads().all(|load| load.array != array || *load == sum.target)
        };
        let is_jammed = |outer: &LoopId| self.schedule.headers[*outer].marks.jam.is_some();
        sum.target.array == array
            && first.rows.len() == self.schedule.depth(id) + 1
            && first.rows.iter().cloned().eq(loops.iter().map(Loop::time))
            && self.schedule.inside(id).iter().all(|tree| tree.as_loop().is_none())
            && users.all(only_reads_it)
            && !self.schedule.headers[id].marks.parallel
            && !self.schedule.around(id).iter().any(is_jammed)
    }

    /// The reductions of which the loop's lanes or threads each keep a part. Only their dependences may be relaxed
    /// there, so this is where that is justified: no value that is computed from a part may leave its lane or thread.
    pub(super) fn partial_reductions(&self, id: LoopId) -> Result<Vec<&'a Reducible>> {
        let mut shared = shared_reductions(self.schedule, id, self.analysis, self.solver)?;
        shared.retain(|reducible| !self.sums_across_lanes(id, reducible.reduction.cells[0].array));
        for reducible in &shared {
            self.cells_are_private(id, reducible)?;
            self.outcomes_stay_within(id, reducible)?;
        }
        Ok(shared)
    }

    /// Each cell is one element throughout the loop, and only the updates use it there.
    fn cells_are_private(&self, id: LoopId, reducible: &Reducible) -> Result {
        let (cells, depth) = (&reducible.reduction.cells, self.schedule.depth(id));
        for leaf in leaves(self.schedule.inside(id)) {
            let statement = &self.analysis.statements[leaf.statement];
            let is_cell = |access: &&Access| cells.iter().any(|cell| cell.array == access.array);
            let is_fixed = |counter| {
                leaf.rows[..depth].iter().any(|row| row.is_linear() && row.vars() == [counter].into())
            };
            let is_sound = |access: &Access| {
                reducible.statements.contains(&leaf.statement)
                    && cells.contains(access)
                    && statement.counters().into_iter().all(|own| !access.mentions(own) || is_fixed(own))
            };
            if !statement.assign.accesses().filter(is_cell).all(is_sound) {
                let why = "lanes or threads can share a sum only if it is one element that nothing else uses";
                return Err(Violation::Marks(leaf.name.clone(), why));
            }
        }
        Ok(())
    }

    /// In `if (d < least) { least = d; best = c; }` a lane compares with its own part of `least`. The outcome is
    /// true of that part alone, so the test and all of its updates must fall in one iteration of the loop.
    fn outcomes_stay_within(&self, id: LoopId, reducible: &Reducible) -> Result {
        let (placed, levels) = (self.schedule.placed_leaves(), self.schedule.depth(id) + 1);
        for dependence in
            self.analysis.dependences.iter().filter(|dependence| reducible.passes_outcome(dependence))
        {
            let [tests, updates] = [&dependence.source, &dependence.sink]
                .map(|end| placed.iter().filter(|(_, leaf)| leaf.statement == end.statement).collect_vec());
            for ((test_path, test), (update_path, update)) in tests.into_iter().cartesian_product(updates) {
                let shared_levels = match [test_path, update_path].map(|path| path.contains(&id)) {
                    [false, false] => continue,
                    [true, true] => levels,
                    _ => 0,
                };
                let ends = [test, update].map(|leaf| leaf.timing(&self.analysis.statements, shared_levels));
                let are_apart = |distance: &[Affine]| match shared_levels {
                    0 => Condition::TRUE,
                    _ => !Condition::same(distance, &vec![0.into(); levels]),
                };
                if Distances::new(self.solver, &dependence.pairs, ends)?.admit(are_apart)? {
                    let why = "lanes or threads can share a minimum or maximum only if its test stays with its updates";
                    return Err(Violation::Marks(update.name.clone(), why));
                }
            }
        }
        Ok(())
    }
}
