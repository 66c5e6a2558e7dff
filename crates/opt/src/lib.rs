//! The analyses and transformations of a nest, in the order in which they run: [`normalize`], [`dependence`],
//! [`transform`] and [`lower`]. Which steps to take is the planner's choice, or the user's.

pub mod count;
pub mod dependence;
pub mod lower;
pub mod normalize;
pub mod polyhedra;
pub mod transform;
