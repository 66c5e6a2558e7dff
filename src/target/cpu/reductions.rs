//! Partial accumulators, for a reduction that lanes or threads share.

use super::emitter::Emitter;
use crate::ir::{Access, Affine, Assign, Expr, Reduction};
use crate::lower::{Buffer, Code};

/// A second set of the cells of some reductions.
pub struct Partials {
    reductions: Vec<Reduction>,
    /// For each reduction, one for each of its cells.
    cells: Vec<Vec<Access>>,
}

impl Emitter<'_> {
    /// Scalars, or with `(count, index)` one element of arrays of that many.
    pub fn partials(&mut self, reductions: &[Reduction], spread: Option<(i64, &Affine)>) -> Partials {
        let mut twin = |cell: &Access| {
            let (name, element) =
                (format!("{}_part", self.nest.arrays[cell.array].name), self.nest.arrays[cell.array].element);
            let array = self.nest.add_private(name, element, vec![]);
            self.buffers.insert(
                array,
                Buffer { extents: spread.iter().map(|it| it.0.into()).collect(), on_heap: false },
            );
            Access { array, subscripts: spread.iter().map(|it| Expr::index(it.1)).collect(), at: cell.at }
        };
        let cells =
            reductions.iter().map(|reduction| reduction.cells.iter().map(&mut twin).collect()).collect();
        Partials { reductions: reductions.to_vec(), cells }
    }
}

impl Partials {
    pub fn cells(&self) -> impl Iterator<Item = &Access> {
        self.cells.iter().flatten()
    }

    pub fn start(&self, emitter: &Emitter) -> Vec<Code> {
        codes(
            self.reductions
                .iter()
                .zip(&self.cells)
                .flat_map(|(reduction, cells)| reduction.start(cells, &emitter.nest)),
        )
    }

    /// Folds them into the reductions' own cells.
    pub fn fold(&self, emitter: &Emitter) -> Vec<Code> {
        codes(
            self.reductions
                .iter()
                .zip(&self.cells)
                .flat_map(|(reduction, cells)| reduction.fold(cells, &emitter.nest)),
        )
    }

    pub fn copy_to(&self, other: &Self, emitter: &Emitter) -> Vec<Code> {
        codes(
            other
                .cells()
                .zip(self.cells())
                .map(|(to, from)| Assign::new(to.clone(), emitter.nest.load(from.clone()))),
        )
    }

    /// Makes `code` accumulate into them.
    pub fn redirect(&self, code: &mut Code) {
        let originals = self.reductions.iter().flat_map(|reduction| &reduction.cells);
        code.rewrite_accesses(&mut |access| {
            if let Some((_, partial)) =
                originals.clone().zip(self.cells()).find(|(original, _)| **original == *access)
            {
                *access = partial.clone();
            }
        });
    }
}

fn codes(assigns: impl Iterator<Item = Assign>) -> Vec<Code> {
    assigns.map(|assign| Code::Assign(assign, vec![])).collect()
}
