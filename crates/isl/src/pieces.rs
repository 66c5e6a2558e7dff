//! A set as rows of numbers, one list for each convex piece.

use super::Dim::{Constant, Division, Out, Parameter};
use super::sets::{BasicSet, Value};
use super::{Dim, Result, Set};

object!(BasicSets, isl_basic_set_list_copy, isl_basic_set_list_free);
object!(Matrix, isl_mat_copy, isl_mat_free);

/// Each row has a constant, then a factor for each parameter, dimension and quotient.
/// A point of the set settles the quotients.
pub struct Piece {
    pub zero: Vec<Vec<i64>>,
    pub non_negative: Vec<Vec<i64>>,
}

methods!(Set {
    fn with_quotients(take self) -> Set = isl_set_compute_divs;
    fn without_overlap(take self) -> Set = isl_set_make_disjoint;
    fn basic_sets(keep self) -> BasicSets = isl_set_get_basic_set_list;
});

methods!(BasicSets {
    fn size(keep self) -> u32 = isl_basic_set_list_size;
    fn get(keep self, plain position: u32) -> BasicSet = isl_basic_set_list_get_at;
});

methods!(BasicSet {
    fn equalities(keep self, plain a: Dim, plain b: Dim, plain c: Dim, plain d: Dim) -> Matrix
        = isl_basic_set_equalities_matrix;
    fn inequalities(keep self, plain a: Dim, plain b: Dim, plain c: Dim, plain d: Dim) -> Matrix
        = isl_basic_set_inequalities_matrix;
});

methods!(Matrix {
    fn height(keep self) -> u32 = isl_mat_rows;
    fn width(keep self) -> u32 = isl_mat_cols;
    fn get(keep self, plain row: u32, plain column: u32) -> Value = isl_mat_get_element_val;
});

impl Set {
    /// No two of them share a point.
    pub fn pieces(&self) -> Result<Vec<Piece>> {
        let list = self.with_quotients()?.without_overlap()?.basic_sets()?;
        let piece = |position| {
            let convex = list.get(position)?;
            Ok(Piece {
                zero: convex.equalities(Constant, Parameter, Out, Division)?.rows()?,
                non_negative: convex.inequalities(Constant, Parameter, Out, Division)?.rows()?,
            })
        };
        (0..list.size()?).map(piece).collect()
    }
}

impl Matrix {
    fn rows(&self) -> Result<Vec<Vec<i64>>> {
        let row = |row| (0..self.width()?).map(|column| self.get(row, column)?.integer()).collect();
        (0..self.height()?).map(row).collect()
    }
}
