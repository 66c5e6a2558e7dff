//! Array privatization, checked at run time: a dry run of one iteration shows that each element of the scratch arrays
//! is written before it is read.
//!
//! All iterations use the same elements, but not under the same conditions. What is written under a condition that the
//! dry run cannot decide counts only until that condition ends.

use ir::{Argument, ArrayId};
use itertools::Itertools;

use crate::build::{Builder, call, long};
use crate::section::Walk;
use crate::summary::{Branch, Path, Summary, Use};
use crate::value::{LoopId, OUTER};

pub struct DryRun<'a> {
    summary: &'a Summary,
    /// Each with its array's slot.
    uses: Vec<(&'a Use, usize)>,
}

impl<'a> DryRun<'a> {
    /// None if it would have to walk a loop that differs between iterations.
    pub fn new(summary: &'a Summary, slots: &[(ArrayId, usize)]) -> Option<Self> {
        let slot = |own: &Use| slots.iter().find(|(array, _)| *array == own.array).map(|(_, slot)| *slot);
        let run =
            Self { summary, uses: summary.uses.iter().filter_map(|own| Some((own, slot(own)?))).collect() };
        let can_follow = |(own, _): &(&Use, _)| {
            summary.graph.loops(&own.offset).is_some_and(|all| all.into_iter().all(|id| run.can_walk(id)))
        };
        run.uses.iter().all(can_follow).then_some(run)
    }

    /// The walks that it makes.
    pub fn walks(&self) -> impl Iterator<Item = Walk> {
        let loops = |own: &Use| own.path.loops().filter(|&id| self.must_walk(id)).collect();
        self.uses.iter().map(move |(own, _)| Walk { loops: loops(own), path: Path::default() })
    }

    pub fn build(&self, builder: &mut Builder) {
        self.visit(builder, &self.uses, 0);
    }

    /// Whether the loop has the same iterations each time, and the dry run knows them.
    fn can_walk(&self, id: LoopId) -> bool {
        let facts = &self.summary.loops[id.0];
        let is_counted = facts.trips.as_ref().is_some_and(|trips| trips.is_exact);
        let is_entered = is_counted || facts.entry.0.iter().all(|branch| self.can_decide(branch, id));
        id != OUTER && is_entered && self.can_decide(&Branch { test: facts.running.clone(), of: None }, id)
    }

    fn can_decide(&self, branch: &Branch, within: LoopId) -> bool {
        let loops = self.summary.graph.loops(&branch.test);
        loops.is_some_and(|loops| loops.into_iter().all(|id| id == within || self.can_walk(id)))
    }

    /// A loop that repeats the same uses need run only once.
    fn must_walk(&self, id: LoopId) -> bool {
        let varies = |value: &crate::value::Value| {
            self.summary.graph.loops(value).is_some_and(|all| all.contains(&id))
        };
        self.can_walk(id)
            && self
                .uses
                .iter()
                .any(|(own, _)| varies(&own.offset) || own.path.0.iter().any(|branch| varies(&branch.test)))
    }

    fn visit(&self, builder: &mut Builder, uses: &[(&Use, usize)], depth: usize) {
        for group in uses.chunk_by(|a, b| a.0.path.0.get(depth) == b.0.path.0.get(depth)) {
            let inside = |builder: &mut Builder| self.visit(builder, group, depth + 1);
            match group[0].0.path.0.get(depth) {
                None => {
                    for (own, slot) in group.iter().unique_by(|(own, slot)| (&own.offset, *slot)) {
                        let address = builder.start_of(own.array, &[]);
                        let offset = builder.argument(
                            &(&own.offset * i64::from(builder.nest.arrays[own.array].element.bytes)),
                        );
                        let verb = if own.writes { "mark_written" } else { "mark_read" };
                        builder.out.push(call(verb, [Argument::Value(long(*slot as i64)), address, offset]));
                    }
                }
                Some(Branch { of: Some(id), .. }) if self.must_walk(*id) => builder.for_each(*id, inside),
                Some(branch) if self.can_decide(branch, LoopId(usize::MAX)) => {
                    builder.under(std::slice::from_ref(&branch.test), inside)
                }
                Some(_) => {
                    builder.out.push(call("mark_begin", []));
                    inside(builder);
                    builder.out.push(call("mark_end", []));
                }
            }
        }
    }
}
