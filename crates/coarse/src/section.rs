//! Array sections: the addresses of a use, as a start and a stride for each loop that moves it evenly.
//!
//! The inspector has to walk the other loops, and gets a section for each of their iterations.

use std::collections::BTreeSet;

use itertools::Itertools;

use crate::summary::{Limit, Path, Summary};
use crate::value::{Atom, LoopId, OUTER, Value};

/// As in the run-time library.
pub const MOST_DIMENSIONS: usize = 4;

#[derive(Clone, PartialEq)]
pub struct Section {
    pub walked: Walk,
    pub start: Value,
    /// The stride of the outer loop, unless that is walked.
    pub step: Value,
    /// Each a stride and a count.
    pub dimensions: Vec<[Value; 2]>,
}

/// What the inspector has to do to come to a point of the loop.
#[derive(Clone, Default, PartialEq)]
pub struct Walk {
    pub loops: BTreeSet<LoopId>,
    /// The conditions that it can test there. To leave one out only makes a section larger.
    pub path: Path,
}

impl Section {
    /// What it takes to compute it, each time that the inspector comes there.
    pub fn operations(&self, summary: &Summary) -> i64 {
        let graph = &summary.graph;
        let values = self.dimensions.iter().flatten().chain([&self.start]);
        let atoms = values.flat_map(Value::atoms).flat_map(|atom| graph.reached(atom)).unique();
        let cost = |atom| match &graph.atoms[atom] {
            Atom::Operation { shell, .. } if graph.loops(&atom.into()) != Some(BTreeSet::new()) => {
                shell.cost()
            }
            _ => 0,
        };
        atoms.map(cost).sum()
    }
}

impl Summary {
    /// A count of the loop's iterations, or else the test that one runs, and which of the two it is.
    pub fn control(&self, id: LoopId) -> Option<(&Value, bool)> {
        let (facts, is_known) =
            (&self.loops[id.0], |(value, _): &(&Value, bool)| self.graph.loops(value).is_some());
        let count = facts.trips.as_ref().map(|trips| (&trips.most, true));
        let is_exact = facts.trips.as_ref().is_some_and(|trips| trips.is_exact);
        (!is_exact).then_some((&facts.running, false)).filter(is_known).or(count.filter(is_known))
    }

    /// The way to a point at which `needed` can be computed. None if something is unknown.
    pub fn walk_to<'a>(
        &self,
        path: &Path,
        mut loops: BTreeSet<LoopId>,
        needed: impl Iterator<Item = &'a Value>,
    ) -> Option<Walk> {
        for value in needed {
            loops.extend(self.graph.loops(value)?);
        }
        for id in path.loops().rev() {
            let Some((control, is_count)) =
                loops.contains(&id).then(|| self.control(id)).map_or(Some(None), |own| own.map(Some))?
            else {
                continue;
            };
            // A loop that the program does not enter might never end.
            let entry = if is_count { vec![] } else { self.loops[id.0].entry.tests() };
            for value in entry.iter().chain([control]) {
                loops.extend(self.graph.loops(value)?);
            }
        }
        let can_test = |branch: &&crate::summary::Branch| {
            branch.of.is_some_and(|id| loops.contains(&id))
                || self.graph.loops(&branch.test).is_some_and(|own| own.is_subset(&loops))
        };
        let path = Path(path.0.iter().filter(can_test).cloned().collect());
        Some(Walk { loops, path })
    }

    /// `needed` are further values that the inspector must be able to compute there.
    pub fn section(
        &self,
        offset: &Value,
        path: &Path,
        needed: &[Value],
        mut loops: BTreeSet<LoopId>,
    ) -> Option<Section> {
        self.graph.loops(offset)?;
        loop {
            let walked = self.walk_to(path, loops, needed.iter())?;
            let (mut start, mut strides) = (offset.clone(), Vec::new());
            for id in path.loops().filter(|id| !walked.loops.contains(id)) {
                let Some(iteration) =
                    start.atoms().find(|&atom| self.graph.atoms[atom] == Atom::Iteration(id))
                else {
                    continue;
                };
                let [rest, stride] = start.split(iteration);
                start = rest;
                strides.push((id, stride, self.loops[id.0].trips.as_ref().map(|trips| &trips.most)));
            }
            // Whatever is left to vary, the inspector must walk.
            let mut varying = self.graph.loops(&start)?;
            for (id, stride, count) in &strides {
                varying.extend(self.graph.loops(stride)?);
                varying.extend(count.and_then(|count| self.graph.loops(count)).unwrap_or([*id].into()));
            }
            let inner = strides.iter().filter(|(id, ..)| *id != OUTER);
            varying.extend(inner.rev().skip(MOST_DIMENSIONS).map(|(id, ..)| *id));
            if !varying.is_subset(&walked.loops) {
                loops = &walked.loops | &varying;
                continue;
            }
            let step = strides.extract_if(.., |(id, ..)| *id == OUTER).next().map(|(_, step, _)| step);
            let dimensions =
                strides.into_iter().filter_map(|(_, stride, count)| Some([stride, count?.clone()]));
            return Some(Section {
                walked,
                start,
                step: step.unwrap_or_default(),
                dimensions: dimensions.sorted().collect(),
            });
        }
    }

    /// The offset without the conversions that would hide its strides, and the limits under which they change nothing.
    pub fn without_wraps(&self, offset: &Value, path: &Path) -> (Value, Vec<Limit>) {
        let mut limits = Vec::new();
        let bare = offset.map(|atom| match &self.graph.atoms[atom] {
            // A narrower one is likely meant to wrap.
            Atom::Wrap(ty, inner)
                if ty.bytes == 4 && self.graph.loops(inner).is_some_and(|loops| !loops.is_empty()) =>
            {
                let (value, inside) = self.without_wraps(inner, path);
                let range = <[_; 2]>::from(ty.range()).map(|end| end as i64);
                limits.extend(inside.into_iter().chain([Limit {
                    value: value.clone(),
                    range,
                    path: path.clone(),
                }]));
                value
            }
            _ => atom.into(),
        });
        (bare, limits)
    }
}
