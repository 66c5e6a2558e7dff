//! A small plane of a nest's iterations, followed through its steps, for the report to draw.
//!
//! Nothing here asks isl. The iterations are listed and their subscripts compared, so each arrow is a dependence
//! that the nest really has at the sizes of the sample.

mod arrows;
mod plane;
#[cfg(test)]
mod tests;
mod view;

use itertools::Itertools;
use opt::transform::Step;
use report::page::{Space, View};

use crate::steer::Draft;
use plane::Plane;

/// `drafts` has the nest before each step and after the last. None if there is nothing to see.
pub fn sample(drafts: &[Draft]) -> Option<Space> {
    // These two give another nest, with other statements.
    let adds_storage = |it: &Draft| matches!(it.steps.last(), Some(Step::Rename(_) | Step::Expand(_)));
    let drafts = &drafts[drafts.iter().rposition(adds_storage).unwrap_or(0)..];
    let planes = Plane::all(drafts).into_iter().map(|plane| (arrows::find(&plane), plane));
    let variety = |(arrows, plane): &(Vec<_>, Plane)| arrows::variety(arrows, plane);
    let (arrows, plane) = planes.rev().max_by_key(|it| (it.1.is_wide(), variety(it)))?;
    if arrows.is_empty() && !plane.is_wide() {
        return None;
    }
    let mut views: Vec<View> = Vec::new();
    let mut shown = 0;
    for draft in drafts {
        let mut view = view::after(draft, &plane, &arrows)?;
        view.steps =
            draft.steps[shown..].iter().filter(|it| !it.is_preamble()).map(Step::to_string).collect();
        shown = draft.steps.len();
        // A step that moves nothing joins the one before it, but the nest as it was written keeps its own view.
        let is_first = views.len() == 1;
        let is_same = |last: &mut View| last.points == view.points && (!is_first || view.steps.is_empty());
        let earlier = views.pop_if(is_same).map_or(vec![], |it| it.steps);
        views.push(View { steps: [earlier, view.steps].concat(), ..view });
    }
    let statements = plane.bodies.iter().flatten().map(|&id| (id, &plane.analysis.statements[id]));
    let references =
        statements.flat_map(|(id, it)| it.references().into_iter().map(move |own| (id, own))).collect_vec();
    Some(Space {
        sample: plane.constants(),
        bodies: plane.bodies.len(),
        has_unknown: references.iter().any(|(_, it)| it.access.indices().is_none()),
        has_reduction: references.iter().any(|(id, it)| arrows::is_reduced(&plane, *id, it)),
        arrows,
        views,
    })
}
