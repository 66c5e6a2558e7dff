//! Distribution: one loop becomes several, each around some of its statements.

use itertools::Itertools;

use super::step::{Result, require};
use super::{LoopId, Schedule, Tree, leaves};

pub fn distribute(schedule: &mut Schedule, id: LoopId, groups: &[Vec<String>]) -> Result {
    let names = |trees: &[Tree]| leaves(trees).iter().map(|leaf| leaf.name.clone()).collect_vec();
    let body = schedule.inside(id);
    let groups = if groups.is_empty() { body.chunks(1).map(names).collect() } else { groups.to_vec() };
    require(
        groups.iter().flatten().sorted().eq(names(body).iter().sorted()),
        "each statement must be in one group",
    )?;
    let copies = groups
        .iter()
        .filter_map(|group| schedule.copy(id, &|leaf| group.contains(&leaf.name).then(|| leaf.clone())));
    let copies = copies.collect();
    schedule.replace(id, copies);
    Ok(())
}
