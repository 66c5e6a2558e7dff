//! Integer sets and relations.

use std::ffi::{c_long, c_void};

use super::{Error, Result};

/// `isl_dim_type`. A set's dimensions count as `Out`.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum Dim {
    Constant = 0,
    Parameter = 1,
    In = 2,
    Out = 3,
    Division = 4,
}

object!(pub Set, isl_set_copy, isl_set_free);
object!(pub Map, isl_map_copy, isl_map_free, isl_map_read_from_str);
object!(pub(super) UnionSet, isl_union_set_copy, isl_union_set_free);
object!(pub(super) UnionMap, isl_union_map_copy, isl_union_map_free, isl_union_map_read_from_str);
object!(pub(super) Value, isl_val_copy, isl_val_free);
object!(Point, isl_point_copy, isl_point_free);
object!(pub(super) BasicSet, isl_basic_set_copy, isl_basic_set_free);

methods!(Set {
    pub fn intersect(take self, take other: Set) -> Set = isl_set_intersect;
    pub fn union(take self, take other: Set) -> Set = isl_set_union;
    pub fn apply(take self, take map: Map) -> Set = isl_set_apply;
    pub fn subtract(take self, take other: Set) -> Set = isl_set_subtract;
    pub fn intersect_parameters(take self, take parameters: Set) -> Set = isl_set_intersect_params;
    /// The values of the parameters for which the set has a point.
    pub fn parameters(take self) -> Set = isl_set_params;
    pub fn project_out(take self, plain dim: Dim, plain first: u32, plain count: u32) -> Set = isl_set_project_out;
    /// Like `project_out`, but over the rationals: cheaper, and it may keep more points.
    pub fn remove(take self, plain dim: Dim, plain first: u32, plain count: u32) -> Set = isl_set_remove_dims;
    /// Drops the constraints that `context` implies.
    pub fn gist(take self, take context: Set) -> Set = isl_set_gist;
    pub fn coalesce(take self) -> Set = isl_set_coalesce;
    pub fn lexmin(take self) -> Set = isl_set_lexmin;
    pub fn lexmax(take self) -> Set = isl_set_lexmax;
    pub fn is_empty(keep self) -> bool = isl_set_is_empty;
    pub fn is_equal(keep self, keep other: Set) -> bool = isl_set_is_equal;
    pub fn is_subset(keep self, keep other: Set) -> bool = isl_set_is_subset;
    pub fn is_disjoint(keep self, keep other: Set) -> bool = isl_set_is_disjoint;
    pub fn dimensions(keep self, plain dim: Dim) -> u32 = isl_set_dim;
    pub fn disjuncts(keep self) -> u32 = isl_set_n_basic_set;
    pub(super) fn identity(take self) -> Map = isl_set_identity;
    pub(super) fn to_union(take self) -> UnionSet = isl_union_set_from_set;
    fn any_point(take self) -> Point = isl_set_sample_point;
    fn simple_hull(take self) -> BasicSet = isl_set_simple_hull;
    fn least_value(take self, plain position: u32) -> Value = isl_set_dim_min_val;
    fn greatest_value(take self, plain position: u32) -> Value = isl_set_dim_max_val;
});

methods!(Point {
    fn coordinate(keep self, plain dim: Dim, plain position: i32) -> Value = isl_point_get_coordinate_val;
});

methods!(BasicSet {
    fn to_set(take self) -> Set = isl_set_from_basic_set;
});

methods!(Map {
    pub fn intersect(take self, take other: Map) -> Map = isl_map_intersect;
    pub fn subtract(take self, take other: Map) -> Map = isl_map_subtract;
    pub fn inputs(take self) -> Set = isl_map_domain;
    pub fn outputs(take self) -> Set = isl_map_range;
    pub fn union(take self, take other: Map) -> Map = isl_map_union;
    pub fn apply_domain(take self, take other: Map) -> Map = isl_map_apply_domain;
    pub fn apply_range(take self, take other: Map) -> Map = isl_map_apply_range;
    pub fn coalesce(take self) -> Map = isl_map_coalesce;
    pub fn lexmin(take self) -> Map = isl_map_lexmin;
    /// `{ y - x : x -> y }`.
    pub fn deltas(take self) -> Set = isl_map_deltas;
    pub fn is_empty(keep self) -> bool = isl_map_is_empty;
    pub fn is_injective(keep self) -> bool = isl_map_is_injective;
    pub fn dimensions(keep self, plain dim: Dim) -> u32 = isl_map_dim;
    pub(super) fn to_union(take self) -> UnionMap = isl_union_map_from_map;
});

methods!(Value {
    fn is_integer(keep self) -> bool = isl_val_is_int;
});

impl Set {
    /// One convex set that holds this one.
    pub fn hull(&self) -> Result<Set> {
        self.simple_hull()?.to_set()
    }

    /// The first point in dictionary order, of a set without parameters.
    pub fn least_point(&self) -> Result<Option<Vec<i64>>> {
        if self.is_empty()? {
            return Ok(None);
        }
        let (point, positions) = (self.lexmin()?.any_point()?, 0..self.dimensions(Dim::Out)? as i32);
        positions.map(|position| point.coordinate(Dim::Out, position)?.to_i64()).collect()
    }

    /// The least and greatest value of a dimension over all parameters, where it has them.
    pub fn range(&self, position: usize) -> Result<(Option<i64>, Option<i64>)> {
        let position = position as u32;
        Ok((self.least_value(position)?.to_i64()?, self.greatest_value(position)?.to_i64()?))
    }
}

impl Value {
    /// None for an infinity, a fraction, or an integer that is too large.
    pub(super) fn to_i64(&self) -> Result<Option<i64>> {
        unsafe extern "C" {
            fn isl_val_cmp_si(value: *mut c_void, other: c_long) -> i32;
            fn isl_val_get_num_si(value: *mut c_void) -> c_long;
        }
        if !self.is_integer()? {
            return Ok(None);
        }
        // SAFETY: the value is a live integer, which these functions only read.
        unsafe {
            let fits =
                isl_val_cmp_si(self.raw, c_long::MAX) <= 0 && isl_val_cmp_si(self.raw, -c_long::MAX) >= 0;
            Ok(fits.then(|| isl_val_get_num_si(self.raw)))
        }
    }

    pub(super) fn integer(&self) -> Result<i64> {
        self.to_i64()?.ok_or(Error::Failed("a constant of over 64 bits"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Context;

    #[test]
    fn ranges_tell_bounded_from_unbounded() {
        let set = Map::parse(&Context::new(100_000), "[n] -> { [] -> [i, j] : 2 <= i <= 7 and 0 <= j < n }")
            .unwrap()
            .outputs()
            .unwrap();
        assert_eq!(set.range(0), Ok((Some(2), Some(7))));
        assert_eq!(set.range(1), Ok((Some(0), None)));
    }

    #[test]
    fn bad_syntax_is_not_mistaken_for_the_quota() {
        assert!(matches!(
            Map::parse(&Context::new(100_000), "{ [] -> [i] : i * i > 0 }"),
            Err(Error::Failed(_))
        ));
    }
}
