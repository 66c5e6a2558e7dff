//! Relations from rows of numbers. isl's parser takes many times as long to give the same.

use std::ffi::{CString, c_char, c_int, c_long, c_uint, c_void};

use super::binding::Given;
use super::{Context, Dim, Error, Map, Result};

type Raw = *mut c_void;

unsafe extern "C" {
    fn isl_space_alloc(context: Raw, parameters: c_uint, inputs: c_uint, outputs: c_uint) -> Raw;
    fn isl_space_set_dim_name(space: Raw, dim: Dim, position: c_uint, name: *const c_char) -> Raw;
    fn isl_val_int_from_si(context: Raw, value: c_long) -> Raw;
    fn isl_mat_alloc(context: Raw, rows: c_uint, columns: c_uint) -> Raw;
    fn isl_mat_set_element_si(matrix: Raw, row: c_int, column: c_int, value: c_int) -> Raw;
    fn isl_mat_set_element_val(matrix: Raw, row: c_int, column: c_int, value: Raw) -> Raw;
    fn isl_basic_map_from_constraint_matrices(
        space: Raw,
        zero: Raw,
        non_negative: Raw,
        first: Dim,
        second: Dim,
        third: Dim,
        fourth: Dim,
        fifth: Dim,
    ) -> Raw;
    fn isl_map_from_basic_map(map: Raw) -> Raw;
}

object!(pub Space, isl_space_copy, isl_space_free);

methods!(Space {
    pub fn nothing(take self) -> Map = isl_map_empty;
});

impl Space {
    pub fn new(context: &Context, parameters: &[String], inputs: usize, outputs: usize) -> Result<Self> {
        let names = parameters.iter().map(|name| CString::new(&**name).map_err(|_| Error::Failed("a name")));
        let names = names.collect::<Result<Vec<_>>>()?;
        // SAFETY: each call takes the space that the last gave, and passes a null one on. isl copies the names.
        unsafe {
            let mut raw = isl_space_alloc(context.raw(), names.len() as _, inputs as _, outputs as _);
            for (position, name) in names.iter().enumerate() {
                raw = isl_space_set_dim_name(raw, Dim::Parameter, position as _, name.as_ptr());
            }
            Given::accept(raw, context, "isl_space_alloc")
        }
    }

    /// Each row has `width` numbers: a constant, then a factor for each parameter, input and output.
    pub fn polyhedron(&self, width: usize, zero: &[Vec<i64>], non_negative: &[Vec<i64>]) -> Result<Map> {
        use Dim::{Constant, Division, In, Out, Parameter};
        let [zero, non_negative] = [zero, non_negative].map(|rows| self.matrix(width, rows));
        // SAFETY: the calls take all three objects, also if one is null or has the wrong width.
        unsafe {
            let convex = isl_basic_map_from_constraint_matrices(
                self.share(),
                zero,
                non_negative,
                Constant,
                Parameter,
                In,
                Out,
                Division,
            );
            Given::accept(isl_map_from_basic_map(convex), &self.context, "isl_map_from_basic_map")
        }
    }

    fn matrix(&self, width: usize, rows: &[Vec<i64>]) -> Raw {
        let context = self.context.raw();
        // SAFETY: each call takes the matrix that the last gave, checks the position, and passes a null one on.
        unsafe {
            let mut raw = isl_mat_alloc(context, rows.len() as _, width as _);
            for (row, column) in itertools::iproduct!(0..rows.len(), 0..width) {
                let (value, row, column) = (rows[row][column], row as c_int, column as c_int);
                raw = match value.try_into() {
                    Ok(small) => isl_mat_set_element_si(raw, row, column, small),
                    Err(_) => isl_mat_set_element_val(raw, row, column, isl_val_int_from_si(context, value)),
                };
            }
            raw
        }
    }
}
