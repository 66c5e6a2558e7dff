//! Sets the ragged ends of a loop apart, so that the iterations between them need no tests: those that a shift leaves
//! with only some of the statements, and the last strip of a loop that does not fill it.

use ir::{Affine, Atom, Condition, Expr};
use itertools::Itertools;

use super::{Code, Item, Outline, Place, Scanner};
use crate::polyhedra::{Range, axes};
use crate::transform::{LoopId, Marks, change_leaves, leaves};

impl Scanner<'_> {
    pub(super) fn scan_with_ends(
        &mut self,
        id: LoopId,
        body: &[Outline],
        place: &Place,
    ) -> isl::Result<Vec<Code>> {
        let (marks, depth) = (self.headers[id].marks.clone(), place.loops.len());
        let only = |test: &dyn Fn(&Affine) -> Condition| {
            changed(body, &mut |item| item.restrict(test(&item.rows[depth])))
        };
        if !self.can_cut(id, body, place) {
            self.scan_loop(id, marks, body, place)
        } else if let Some([first, last]) = self.shared_range(body, place)? {
            let pieces = [
                (Marks::default(), only(&|row| Condition::less(row, &first))),
                (marks, only(&|row| Condition::between(&first, row, &last))),
                (
                    Marks::default(),
                    only(&|row| Condition::less(&last, row) & Condition::at_most(&first, row)),
                ),
            ];
            pieces
                .into_iter()
                .map(|(marks, body)| self.scan_loop(id, marks, &body, place))
                .flatten_ok()
                .collect()
        } else if let Some((short, size)) = self.short_strip(body, place)? {
            let whole = self.scan_loop(id, marks, &only(&|row| Condition::less(row, &short)), place)?;
            Ok([whole, self.scan_rest(id, body, place, &short, size)?].concat())
        } else {
            self.scan_loop(id, marks, body, place)
        }
    }

    /// The iterations from the strip with the number `short` on.
    fn scan_rest(
        &mut self,
        id: LoopId,
        body: &[Outline],
        place: &Place,
        short: &Affine,
        size: i64,
    ) -> isl::Result<Vec<Code>> {
        let (depth, start) = (place.loops.len(), short.clone() * size);
        // A name spares the solver and the reader from the division.
        let named = start.as_constant().is_none().then(|| self.nest.add_counter("rest"));
        let rest = changed(body, &mut |item| {
            item.restrict(Condition::at_most(
                named.map_or(start.clone(), Affine::from),
                &item.rows[depth + 1],
            ));
            item.rows[depth] = short.clone();
        });
        let mut inner = place.clone();
        inner.loops.push(short.clone());
        let code = self.scoped(id, &rest, &inner)?;
        Ok(match named {
            Some(var) => vec![Code::Let(vec![(var, Expr::index(start))], code)],
            None => code,
        })
    }

    /// Lanes and pipelines count on their loops to stay whole, and a block's ends are not known here.
    fn can_cut(&self, id: LoopId, body: &[Outline], place: &Place) -> bool {
        let is_pipelined = |outline: &Outline| matches!(outline, Outline::Loop(inner, _) if self.headers[*inner].marks.pipelined);
        let is_regular = |item: &&Item| {
            item.hidden.is_empty() && !self.analysis.statements[item.statement].has_data_bounds()
        };
        let Marks { pipelined, stretch, parts, packed, .. } = &self.headers[id].marks;
        !place.surroundings.is_blocked()
            && !pipelined
            && stretch.or(*parts).is_none()
            && packed.is_empty()
            && !body.iter().any(is_pipelined)
            && leaves(body).iter().all(is_regular)
    }

    /// Where statements were shifted against one another, the first and the last iteration that all of them have.
    fn shared_range(&self, body: &[Outline], place: &Place) -> isl::Result<Option<[Affine; 2]>> {
        let (items, depth) = (leaves(body), place.loops.len());
        let is_tiled = items.iter().any(|item| !item.rows.iter().all(Affine::is_linear));
        if is_tiled || items.iter().map(|item| item.rows[depth].constant()).all_equal() {
            return Ok(None);
        }
        let ranges: Vec<_> =
            items.iter().map(|item| self.extent(item, depth, place)).flatten_ok().try_collect()?;
        if ranges.iter().all_equal() {
            return Ok(None);
        }
        let first = Affine::greatest(ranges.iter().map(|range| range.first.clone()));
        let last = Affine::least(ranges.iter().map(|range| range.last.clone()));
        Ok((first.is_linear() && last.is_linear()).then_some([first, last]))
    }

    /// For a loop over the strips of the one plain loop inside it: the number of the strip that is not full, and their size.
    fn short_strip(&self, body: &[Outline], place: &Place) -> isl::Result<Option<(Affine, i64)>> {
        let (items, depth) = (leaves(body), place.loops.len());
        let size_of = |item: &&Item| match item.rows[depth].as_atom()? {
            Atom::Floor(points, size) if item.rows.get(depth + 1) == Some(points) => {
                (item.rows.iter().filter(|row| !row.is_linear()).count() == 1).then_some(*size)
            }
            _ => None,
        };
        let is_plain =
            matches!(body, [Outline::Loop(inner, _)] if self.headers[*inner].marks == Marks::default());
        let Some(size) = items.iter().map(size_of).all_equal_value().ok().flatten().filter(|_| is_plain)
        else {
            return Ok(None);
        };
        let ranges: Vec<_> =
            items.iter().map(|item| self.extent(item, depth + 1, place)).flatten_ok().try_collect()?;
        let last =
            ranges.into_iter().map(|range| range.last).all_equal_value().ok().filter(Affine::is_linear);
        Ok(last.map(|last| ((last + 1).floor(size), size)))
    }

    /// The values that an item's loop at `level` takes at a place.
    fn extent(&self, item: &Item, level: usize, place: &Place) -> isl::Result<Option<Range>> {
        let axis = axes(1);
        let placed = place.holds(item) & Condition::equal(axis[0], &item.rows[level]);
        let values =
            self.solver.projection(&axis, &item.counters, &placed)?.intersect_parameters(&place.known)?;
        self.solver.cover(&values, &values.parameters()?.hull()?)
    }
}

impl Item {
    fn restrict(&mut self, to: Condition) {
        self.domain = self.domain.clone() & to;
    }
}

fn changed(outlines: &[Outline], change: &mut dyn FnMut(&mut Item)) -> Vec<Outline> {
    let mut copy = outlines.to_vec();
    change_leaves(&mut copy, change);
    copy
}
