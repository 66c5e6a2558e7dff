//! Which iterations a piece of code runs together: jammed rows, and vectors of lanes.

use std::collections::HashMap;
use std::rc::Rc;

use ir::{Access, Affine, Condition, Trend, VarId};

/// The counter of a jammed or vectorized loop holds the first of the iterations that run together.
#[derive(Debug, Clone, Default)]
pub struct Frame {
    pub rows: Option<Rows>,
    pub lanes: Option<Lanes>,
    /// Where rows or lanes have diverged and take turns, whose copy of the private arrays is meant.
    pub replica: Replica,
    /// The variables that stand in for elements.
    pub promoted: Rc<HashMap<(Access, Replica), Access>>,
    /// The scalar that says where the lanes pack their values, or unpack them from.
    pub packing: Option<Access>,
    /// The trip counts of the sequential loops around the code, unless that is in a task.
    pub trips: Vec<Affine>,
    pub in_task: bool,
}

#[derive(Debug, Clone, Copy)]
pub struct Rows {
    pub counter: VarId,
    pub step: i64,
    pub count: usize,
}

#[derive(Debug, Clone, Copy)]
pub struct Lanes {
    pub counter: VarId,
    pub step: i64,
    pub width: usize,
    pub vectors: usize,
    /// In a loop's last vector, the number of lanes in use. The others repeat the last of those.
    pub filled: Option<VarId>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Replica {
    pub row: Affine,
    pub vector: Affine,
    pub lane: Affine,
}

/// A private array has a copy for each iteration that ran together where it was declared.
#[derive(Debug, Clone, Copy)]
pub struct Copies {
    pub rows: usize,
    pub vectors: usize,
    pub width: Option<usize>,
}

/// One row and one vector of a frame.
pub struct Instance {
    pub frame: Frame,
    offsets: Vec<(VarId, i64)>,
}

impl Lanes {
    pub fn single(self) -> Self {
        Self { vectors: 1, ..self }
    }

    /// How far the last iteration lies from the first.
    pub fn reach(self) -> i64 {
        ((self.width * self.vectors) as i64 - 1) * self.step
    }
}

impl Frame {
    pub fn with(&self, lanes: impl Into<Option<Lanes>>) -> Self {
        Self { lanes: lanes.into(), ..self.clone() }
    }

    pub fn is_scalar(&self) -> bool {
        self.lanes.is_none() && self.rows.is_none()
    }

    /// Its lanes, if they fill their vectors and no rows are jammed.
    pub fn whole_vectors(&self) -> Option<Lanes> {
        self.lanes.filter(|lanes| lanes.filled.is_none() && self.rows.is_none())
    }

    pub fn copies(&self) -> Copies {
        Copies {
            rows: self.rows.map_or(1, |rows| rows.count),
            vectors: self.lanes.map_or(1, |lanes| lanes.vectors),
            width: self.lanes.map(|lanes| lanes.width),
        }
    }

    /// Whether it is left over from a whole block: a last vector, or iterations that have diverged.
    pub fn is_remainder(&self) -> bool {
        self.replica != Replica::default() || self.lanes.is_some_and(|lanes| lanes.filled.is_some())
    }

    /// Row by row, each with all of its vectors.
    pub fn instances(&self) -> Vec<Instance> {
        let Copies { rows, vectors, .. } = self.copies();
        let instance = |(row, vector): (i64, i64)| {
            let mut frame = Self { rows: None, ..self.with(self.lanes.map(Lanes::single)) };
            (frame.replica.row, frame.replica.vector) =
                (frame.replica.row + row, frame.replica.vector + vector);
            let down = self.rows.map(|rows| (rows.counter, row * rows.step));
            let across = self.lanes.map(|lanes| (lanes.counter, vector * lanes.width as i64 * lanes.step));
            Instance { frame, offsets: down.into_iter().chain(across).collect() }
        };
        itertools::iproduct!(0..rows as i64, 0..vectors as i64).map(instance).collect()
    }

    /// Each counter, with how far its last iteration lies from its first.
    fn reaches(&self) -> impl Iterator<Item = (VarId, i64)> {
        let down = self.rows.map(|rows| (rows.counter, (rows.count as i64 - 1) * rows.step));
        down.into_iter().chain(self.lanes.map(|lanes| (lanes.counter, lanes.reach())))
    }

    pub fn varies(&self, mentions: impl Fn(VarId) -> bool) -> bool {
        self.reaches().any(|(counter, _)| mentions(counter))
    }

    /// The least that `value` is in any of the iterations, if it only rises or falls with each counter.
    pub fn least(&self, value: &Affine) -> Option<Affine> {
        self.reaches().try_fold(value.clone(), |value, (counter, reach)| match value.trend(counter) {
            Trend::Constant | Trend::Rising => Some(value),
            Trend::Falling => Some(value.replace(counter, &(Affine::from(counter) + reach))),
            Trend::Mixed => None,
        })
    }

    pub fn greatest(&self, value: &Affine) -> Option<Affine> {
        self.least(&-value.clone()).map(|least| -least)
    }

    /// A test that implies `condition` for all of the iterations.
    pub fn throughout(&self, condition: &Condition) -> Condition {
        match condition {
            _ if !self.varies(|counter| condition.mentions(counter)) => condition.clone(),
            Condition::NonNegative(slack) => {
                self.least(slack).map_or(Condition::FALSE, |least| Condition::at_most(0, least))
            }
            Condition::Zero(_) => Condition::FALSE,
            Condition::All(parts) => Condition::all(parts.iter().map(|part| self.throughout(part))),
            Condition::Any(parts) => Condition::any(parts.iter().map(|part| self.throughout(part))),
        }
    }
}

impl Instance {
    /// Moves a piece of the tree from the frame's first iteration to this one, by its method `substitute`.
    pub fn shifted<T: Clone>(&self, piece: &T, substitute: fn(&mut T, &Substitution)) -> T {
        let offset = |var| self.offsets.iter().find(|(counter, _)| *counter == var).map(|entry| entry.1);
        let mut piece = piece.clone();
        substitute(&mut piece, &|var| Some(Affine::from(var) + offset(var)?));
        piece
    }
}

type Substitution<'a> = dyn Fn(VarId) -> Option<Affine> + 'a;
