//! Which of C's operations VMIPS has. The planner, `explain` and the code generator all ask here, so that they agree.

mod lanes;
mod repertoire;

pub use lanes::{Lanes, is_counter, summand};
pub use repertoire::{expanded, lacking};
