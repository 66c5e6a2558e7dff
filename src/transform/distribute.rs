//! Distribution: one loop becomes several, each around some of its statements.

use itertools::Itertools;

use super::schedule::place;
use super::step::{Result, require};
use super::{Leaf, LoopId, Schedule, Tree, leaves};

pub fn distribute(schedule: &mut Schedule, id: LoopId, groups: &[Vec<String>]) -> Result {
    let body = schedule.inside(id);
    let groups = if groups.is_empty() { body.chunks(1).map(names).collect() } else { groups.to_vec() };
    for name in groups.iter().flatten().filter(|name| !schedule.absorbed.contains_key(*name)) {
        schedule.require_inside(name, id)?;
    }
    // A piece goes with its statement, unless it is named itself.
    let group_of = |leaf: &Leaf| {
        let numbered =
            groups.iter().enumerate().flat_map(|(nth, group)| group.iter().map(move |it| (nth, it)));
        numbered.filter(|(_, name)| leaf.belongs_to(name)).max_by_key(|(_, name)| name.len()).map(|it| it.0)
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

impl Schedule {
    /// Nests `inner` perfectly in `outer`: the statements before it and after it get loops of their own.
    pub fn set_aside(&mut self, outer: LoopId, inner: LoopId) {
        let (all, kept) = (names(self.inside(outer)), names(self.inside(inner)));
        let start = all.iter().position(|name| *name == kept[0]).expect("one loop is inside the other");
        let known = self.headers.ids().count();
        let [before, after] = [&all[..start], &all[start + kept.len()..]]
            .map(|group| self.copy(outer, &|leaf| group.contains(&leaf.name).then(|| leaf.clone())));
        for id in self.headers.ids().skip(known) {
            self.headers[id].set_aside = true;
        }
        let path = self.around(inner).into_iter().skip_while(|&id| id != outer).chain([inner]);
        for (parent, child) in path.tuple_windows() {
            self.inside_mut(parent).retain(|tree| tree.as_loop() == Some(child));
        }
        let siblings = self.inside_mut(self.parent(outer));
        let index = place(siblings, outer);
        siblings.splice(index + 1..index + 1, after);
        siblings.splice(index..index, before);
    }
}

fn names(trees: &[Tree]) -> Vec<String> {
    leaves(trees).iter().map(|leaf| leaf.name.clone()).collect()
}
