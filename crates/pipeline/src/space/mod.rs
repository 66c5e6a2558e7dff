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

use crate::user_steps::Snapshot;
use plane::Plane;

/// `history` has the nest before each step and after the last. None if there is nothing to see.
pub fn sample(history: &[Snapshot]) -> Option<Space> {
    // `rename` and `expand` change the nest's statements, so the pictures begin after the last of them.
    let adds_storage = |snapshot: &Snapshot| snapshot.steps.last().is_some_and(Step::changes_nest);
    let history = &history[history.iter().rposition(adds_storage).unwrap_or(0)..];
    let planes = Plane::all(history).into_iter().map(|plane| (arrows::find(&plane), plane));
    let interest = |(arrows, plane): &(Vec<_>, Plane)| (plane.is_wide(), arrows::variety(arrows, plane));
    let (arrows, plane) = planes.rev().max_by_key(interest)?;
    if arrows.is_empty() && !plane.is_wide() {
        return None;
    }
    let mut views: Vec<View> = Vec::new();
    let mut shown = 0;
    for snapshot in history {
        let mut view = view::after(snapshot, &plane, &arrows)?;
        view.steps =
            snapshot.steps[shown..].iter().filter(|step| !step.is_preamble()).map(Step::to_string).collect();
        shown = snapshot.steps.len();
        // A step that moves no point shares the view before it, unless that is the view of the original nest.
        let is_first = views.len() == 1;
        let is_same = |last: &mut View| last.points == view.points && (!is_first || view.steps.is_empty());
        let earlier = views.pop_if(is_same).map_or(vec![], |last| last.steps);
        views.push(View { steps: [earlier, view.steps].concat(), ..view });
    }
    let references = |&id: &ir::StatementId| {
        plane.analysis.statements[id].references().into_iter().map(move |own| (id, own))
    };
    let references = plane.bodies.iter().flatten().flat_map(references).collect_vec();
    Some(Space {
        sample: plane.constants(),
        bodies: plane.bodies.len(),
        has_unknown: references.iter().any(|(_, reference)| reference.access.indices().is_none()),
        has_reduction: references.iter().any(|(id, reference)| arrows::is_reduced(&plane, *id, reference)),
        arrows,
        views,
    })
}
