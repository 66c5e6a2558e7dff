//! Stores that fill each other's gaps, as those of red, green and blue do. Together they take whole vectors.

use ir::{Access, Assign};
use itertools::Itertools;
use opt::lower::Code;

use super::emitter::Emitter;
use super::frame::{Frame, Lanes};
use super::transfers::advanced;
use super::vector::Vectorizer;
use crate::c::Stmt;

impl Emitter<'_> {
    /// If the first assignment of `run` begins such a group, the places of its members in the order of memory.
    fn group(&self, run: &[&Assign], lanes: Lanes) -> Option<Vec<usize>> {
        let (first, array) = (run[0].target.indices()?, &self.nest.arrays[run[0].target.array]);
        let slopes: Option<Vec<_>> = first.iter().map(|index| index.slope(lanes.counter)).collect();
        let stride = array.distance(&slopes?)?.checked_mul(lanes.step)?;
        if stride < 2
            || !array.is_memory()
            || !self.settings.cpu.shuffles(stride, array.element, lanes.width, self.nest.semantics)
        {
            return None;
        }
        let is_own = |access: &Access| access.array == run[0].target.array;
        let places = run.iter().positions(|it| is_own(&it.target)).take(stride as usize).collect_vec();
        let offset = |&place: &usize| {
            let own = Some(run[place]).filter(|it| it.guard.is_none())?.target.indices()?;
            let apart = own.into_iter().zip(&first).map(|(own, first)| (own - first).as_constant());
            Some((array.distance(&apart.collect::<Option<Vec<_>>>()?)?, place))
        };
        let members =
            places.iter().map(offset).collect::<Option<Vec<_>>>()?.into_iter().sorted().collect_vec();
        // The stores wait for the last of them, so until then only what is still to be stored may be read.
        let is_to_come =
            |place: usize, load: &Access| places.iter().any(|&it| it >= place && run[it].target == *load);
        let can_wait = (1..=*places.last()?)
            .all(|place| run[place].loads().all(|it| !is_own(it) || is_to_come(place, it)));
        let is_full = members.iter().map(|it| it.0).eq(members[0].0..members[0].0 + stride);
        (can_wait && is_full).then(|| members.into_iter().map(|it| it.1).collect())
    }

    /// The assignments with the stores of their first group joined, if they have one.
    pub fn interleaved(&mut self, run: &[Code], frame: &Frame) -> Option<Vec<Stmt>> {
        let lanes = frame.lanes.filter(|lanes| lanes.filled.is_none() && frame.rows.is_none())?;
        let assigns = Code::assignments(run).collect_vec();
        let places = (0..run.len()).find_map(|start| {
            Some(self.group(&assigns[start..], lanes)?.into_iter().map(|place| start + place).collect_vec())
        })?;
        let (head, rest) = run.split_at(places.iter().max()? + 1);
        let mut head = head.to_vec();
        let lowest = assigns[places[0]].target.clone();
        let ty = self.nest.arrays[lowest.array].element;
        let held = places.iter().map(|_| self.temporary("held", ty, None)).collect_vec();
        for (&place, cell) in places.iter().zip(&held) {
            if let Code::Assign(assign, _) = &mut head[place] {
                assign.target = cell.clone();
            }
        }
        let mut out = held.iter().map(|cell| self.declare(cell.array, frame)).collect_vec();
        out.extend(self.block(&head, frame));
        for instance in frame.instances().into_iter().flatten() {
            let (mut lowest, frame) = (lowest.clone(), &instance.frame);
            lowest.substitute(&instance.shift());
            let address = self.stored(&lowest, frame).prefixed("&");
            let sources = held.iter().map(|cell| self.stored(cell, frame)).collect_vec();
            let mut this = Vectorizer::new(self, Lanes { vectors: 1, ..lanes }, frame);
            for start in (0..sources.len()).map(|nth| nth * lanes.width) {
                let picks = (start..start + lanes.width).map(|at| (at % sources.len(), at / sources.len()));
                let value = this.shuffled(&sources, &picks.collect_vec(), ty);
                out.push(Stmt::Assign(this.whole_at(advanced(address.clone(), start as i64), "", ty), value));
            }
        }
        out.extend(self.block(rest, frame));
        Some(vec![Stmt::Block(out)])
    }
}
