//! A time loop that swaps buffers, which are back in their first places after a period of a few iterations.

use super::{Affine, ArrayId, Condition, Origin, VarId};

/// As written, the loop's body has a version for each value of `phase`, which names the arrays of that
/// iteration. In canonical form the loop is unrolled, and each of its iterations runs all versions.
#[derive(Debug, Clone)]
pub struct Rotation {
    pub counter: VarId,
    /// How many iterations have gone before, modulo `period`.
    pub phase: VarId,
    pub period: i64,
    /// What the code after the nest may read, with the value that each phase leaves in it.
    pub pointers: Vec<(Origin, Vec<Origin>)>,
    pub selectors: Vec<(ArrayId, Vec<i64>)>,
    /// In canonical form: for each phase, when it is that of the last iteration.
    pub endings: Vec<Condition>,
    /// In canonical form: the scalar that must hold the last value of the user's counter, and that value.
    pub result: Option<(ArrayId, Affine)>,
}
