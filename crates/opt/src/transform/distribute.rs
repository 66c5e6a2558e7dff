//! Loop distribution (fission): one loop becomes several, each around some of its statements.
//!
//! ```text
//! for i { S1; S2 }   becomes   for i: S1; for i: S2
//! ```

use itertools::Itertools;

use super::step::{Result, require};
use super::{Leaf, LoopId, Schedule, Tree, leaves};

pub fn distribute(schedule: &mut Schedule, id: LoopId, groups: &[Vec<String>]) -> Result {
    let body = schedule.inside(id);
    let groups = if groups.is_empty() { body.chunks(1).map(names).collect() } else { groups.to_vec() };
    for name in groups.iter().flatten().filter(|name| !schedule.absorbed.contains_key(*name)) {
        schedule.require_inside(name, id)?;
    }
    // A piece of a split statement goes with that statement, unless it is named itself.
    let group_of = |leaf: &Leaf| {
        let numbered =
            groups.iter().enumerate().flat_map(|(nth, group)| group.iter().map(move |name| (nth, name)));
        let naming = numbered.filter(|(_, name)| leaf.belongs_to(name));
        naming.max_by_key(|(_, name)| name.len()).map(|(nth, _)| nth)
    };
    require(
        groups.iter().flatten().all_unique() && leaves(body).into_iter().all(|leaf| group_of(leaf).is_some()),
        "each statement must be in one group",
    )?;
    let copies = (0..groups.len())
        .filter_map(|nth| schedule.copy(id, &|leaf| (group_of(leaf) == Some(nth)).then(|| leaf.clone())))
        .collect();
    schedule.replace(id, copies);
    Ok(())
}

pub(super) fn names(trees: &[Tree]) -> Vec<String> {
    leaves(trees).iter().map(|leaf| leaf.name.clone()).collect()
}
