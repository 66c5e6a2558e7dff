//! Which iterations a piece of generated code runs together: jammed rows, and vectors of lanes.

use ir::{Affine, Assign, Condition, Trend, VarId};

/// The variable of a blocked loop holds the first of the iterations that run together.
#[derive(Debug, Clone, Default)]
pub struct Frame {
    pub rows: Option<Rows>,
    pub lanes: Option<Lanes>,
    /// Where rows or lanes have parted and take turns, whose copy of the private arrays is meant.
    pub replica: Replica,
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
pub struct Replication {
    pub rows: usize,
    pub vectors: usize,
    pub width: Option<usize>,
}

/// One row and one vector of a frame.
pub struct Instance {
    pub frame: Frame,
    offsets: Vec<(VarId, i64)>,
}

impl Frame {
    pub fn replication(&self) -> Replication {
        Replication {
            rows: self.rows.map_or(1, |rows| rows.count),
            vectors: self.lanes.map_or(1, |lanes| lanes.vectors),
            width: self.lanes.map(|lanes| lanes.width),
        }
    }

    /// Whether it is left over from a whole block: a last vector, or iterations that have parted.
    pub fn is_remainder(&self) -> bool {
        self.replica != Replica::default() || self.lanes.is_some_and(|lanes| lanes.filled.is_some())
    }

    /// Each row, with all of its vectors.
    pub fn instances(&self) -> Vec<Vec<Instance>> {
        let Replication { rows, vectors, .. } = self.replication();
        let instance = |row: i64, vector: i64| {
            let Replica { row: first_row, vector: first_vector, lane } = self.replica.clone();
            let replica = Replica { row: first_row + row, vector: first_vector + vector, lane };
            let down = self.rows.map(|rows| (rows.counter, row * rows.step));
            let across = self.lanes.map(|lanes| (lanes.counter, vector * lanes.width as i64 * lanes.step));
            let frame =
                Self { rows: None, lanes: self.lanes.map(|lanes| Lanes { vectors: 1, ..lanes }), replica };
            Instance { frame, offsets: down.into_iter().chain(across).collect() }
        };
        (0..rows as i64)
            .map(|row| (0..vectors as i64).map(|vector| instance(row, vector)).collect())
            .collect()
    }

    /// Each blocked counter, with how far its last iteration lies from its first.
    fn reaches(&self) -> impl Iterator<Item = (VarId, i64)> {
        let down = self.rows.map(|rows| (rows.counter, (rows.count as i64 - 1) * rows.step));
        let across = self.lanes.map(|it| (it.counter, ((it.width * it.vectors) as i64 - 1) * it.step));
        down.into_iter().chain(across)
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
                self.least(slack).map_or(Condition::FALSE, |it| Condition::at_most(0, it))
            }
            Condition::Zero(_) => Condition::FALSE,
            Condition::All(parts) => Condition::all(parts.iter().map(|part| self.throughout(part))),
            Condition::Any(parts) => Condition::any(parts.iter().map(|part| self.throughout(part))),
        }
    }
}

impl Instance {
    /// The substitution that moves the frame's first iteration to this one.
    pub fn shift(&self) -> impl Fn(VarId) -> Option<Affine> {
        |var| {
            self.offsets
                .iter()
                .find(|(counter, _)| *counter == var)
                .map(|&(_, offset)| Affine::from(var) + offset)
        }
    }

    pub fn shifted(&self, assign: &Assign) -> Assign {
        let mut assign = assign.clone();
        assign.substitute(&self.shift());
        assign
    }
}

impl Replication {
    /// `replica` without the parts that this array does not tell apart.
    pub fn narrow(&self, replica: &Replica) -> Replica {
        let part = |matters: bool, value: &Affine| if matters { value.clone() } else { Affine::default() };
        Replica {
            row: part(self.rows > 1, &replica.row),
            vector: part(self.vectors > 1, &replica.vector),
            lane: part(self.width.is_some(), &replica.lane),
        }
    }
}
