//! isl's scheduler, asked for one band of permutable loops.

use std::ffi::{CStr, CString};

use super::sets::{UnionMap, UnionSet};
use super::{Dim, Map, Result, Set};

const NODE_BAND: u32 = 0;
/// The operations for finding the first successors in one dependence. Where that takes many, they get ever slower.
const SUCCESSOR_SHARE: u64 = 20_000;
/// The operations for one schedule. With large constant bounds, each cut of its integer programs has longer numbers.
const SCHEDULE_SHARE: u64 = 50_000;

object!(Constraints, isl_schedule_constraints_copy, isl_schedule_constraints_free);
object!(Schedule, isl_schedule_copy, isl_schedule_free);
object!(Node, isl_schedule_node_copy, isl_schedule_node_free);
object!(Functions, isl_multi_union_pw_aff_copy, isl_multi_union_pw_aff_free);

methods!(UnionSet {
    fn universe(take self) -> UnionSet = isl_union_set_universe;
    fn constraints(take self) -> Constraints = isl_schedule_constraints_on_domain;
});

methods!(UnionMap {
    fn union(take self, take other: UnionMap) -> UnionMap = isl_union_map_union;
    fn domain(take self) -> UnionSet = isl_union_map_domain;
    fn restrict(take self, take domain: UnionSet) -> UnionMap = isl_union_map_intersect_domain;
    fn only_map(take self) -> Map = isl_map_from_union_map;
});

methods!(Map {
    pub(super) fn named(take self, plain dim: Dim, text name: CStr) -> Map = isl_map_set_tuple_name;
    fn unnamed(take self, plain dim: Dim) -> Map = isl_map_reset_tuple_id;
});

methods!(Constraints {
    fn with_validity(take self, take pairs: UnionMap) -> Constraints = isl_schedule_constraints_set_validity;
    fn with_proximity(take self, take pairs: UnionMap) -> Constraints = isl_schedule_constraints_set_proximity;
    fn solve(take self) -> Schedule = isl_schedule_constraints_compute_schedule;
});

methods!(Schedule {
    fn root(keep self) -> Node = isl_schedule_get_root;
});

methods!(Node {
    fn kind(keep self) -> u32 = isl_schedule_node_get_type;
    fn child(take self, plain index: u32) -> Node = isl_schedule_node_child;
    fn is_permutable(keep self) -> bool = isl_schedule_node_band_get_permutable;
    fn functions(keep self) -> Functions = isl_schedule_node_band_get_partial_schedule;
});

methods!(Functions {
    fn to_map(take self) -> UnionMap = isl_union_map_from_multi_union_pw_aff;
});

/// Schedules the points of `domains` so that each `(from, to, pairs)` of `order` runs forward, and
/// near together. Gives, for each domain, its map to the outermost band if that is permutable.
pub fn outermost_band(domains: &[Set], order: &[(usize, usize, Map)]) -> Result<Option<Vec<Map>>> {
    let Some(first) = domains.first() else { return Ok(None) };
    let name = |index: usize| CString::new(format!("S{index}")).expect("it has no NUL");
    let nothing = UnionMap::parse(&first.context, "{ }")?;
    let (mut points, mut validity, mut proximity) = (nothing.clone(), nothing.clone(), nothing);
    let mut named = Vec::new();
    for (index, domain) in domains.iter().enumerate() {
        let identity = domain.identity()?.named(Dim::In, &name(index))?;
        points = points.union(&identity.to_union()?)?;
        named.push(identity.inputs()?.to_union()?);
    }
    for (from, to, pairs) in order {
        let pairs = pairs.named(Dim::In, &name(*from))?.named(Dim::Out, &name(*to))?;
        validity = validity.union(&pairs.to_union()?)?;
        // Only a point's first successor can be near it.
        let nearest = first.context.with_share(SUCCESSOR_SHARE, || pairs.lexmin())?;
        proximity = proximity.union(&nearest.to_union()?)?;
    }
    let constraints = points.domain()?.constraints()?.with_validity(&validity)?.with_proximity(&proximity)?;
    let band = first.context.with_share(SCHEDULE_SHARE, || constraints.solve())?.root()?.child(0)?;
    if band.kind()? != NODE_BAND || !band.is_permutable()? {
        return Ok(None);
    }
    let functions = band.functions()?.to_map()?;
    // The whole space of each domain, so that its constraints do not rewrite the functions.
    let maps =
        named.iter().map(|domain| functions.restrict(&domain.universe()?)?.only_map()?.unnamed(Dim::In));
    maps.collect::<Result<_>>().map(Some)
}
