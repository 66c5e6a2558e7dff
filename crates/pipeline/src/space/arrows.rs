//! The dependences between the points of a plane, found by running their references in order.

use std::collections::{BTreeMap, HashMap};

use ir::{ArrayId, Reference, StatementId};
use itertools::Itertools;
use report::page::Arrow;

use super::plane::Plane;

/// The points that have touched an element.
#[derive(Default)]
struct History {
    writer: Option<usize>,
    readers_since: Vec<usize>,
}

/// From each write to the reads of its value, and from all those to the next write. The rest follow from these.
pub fn find(plane: &Plane) -> Vec<Arrow> {
    let mut histories: HashMap<(ArrayId, Vec<i64>), History> = HashMap::new();
    let mut found: BTreeMap<[usize; 2], bool> = BTreeMap::new();
    for (nth, statement) in instances(plane) {
        let point = &plane.points[nth];
        let references = plane.analysis.statements[statement].references();
        for reference in
            references.iter().filter(|it| plane.holds(&it.domain, point) && !is_reduced(plane, statement, it))
        {
            let indices = reference.access.indices();
            let element = indices.and_then(|all| all.iter().map(|it| plane.value(it, point)).collect());
            let Some(element) = element else { continue };
            let past = histories.entry((reference.access.array, element)).or_default();
            let mut sources = Vec::from_iter(past.writer);
            if reference.writes {
                sources.append(&mut past.readers_since);
                past.writer = Some(nth);
            } else {
                past.readers_since.push(nth);
            }
            for source in sources.into_iter().filter(|&source| source != nth) {
                *found.entry([source, nth]).or_default() |= !reference.writes;
            }
        }
    }
    found.into_iter().map(|(ends, is_flow)| Arrow { ends, is_flow }).collect()
}

/// Whether it is the accumulator of a reduction that lanes or threads can share, and so holds up no iteration.
pub fn is_reduced(plane: &Plane, statement: StatementId, reference: &Reference) -> bool {
    let mut own = plane.analysis.reducibles.iter().filter(|it| it.statements.contains(&statement));
    own.any(|it| it.reduction.cells.contains(&reference.access))
}

/// How much a plane shows: the number of different distances in it.
pub fn variety(arrows: &[Arrow], plane: &Plane) -> usize {
    /// More than this come from a distance that varies, and only make a thicket.
    const CLEAR: usize = 12;
    let distance = |arrow: &Arrow| {
        let [from, to] = arrow.ends.map(|end| &plane.points[end].counters);
        from.iter().zip(to).map(|(from, to)| to - from).collect_vec()
    };
    Some(arrows.iter().map(distance).unique().count()).filter(|&count| count <= CLEAR).unwrap_or(1)
}

/// Each statement at each of its points, in the order of the original nest.
fn instances(plane: &Plane) -> impl Iterator<Item = (usize, StatementId)> {
    let points = plane.points.iter().enumerate();
    let all = points.flat_map(|(nth, point)| plane.bodies[point.body].iter().map(move |&id| (nth, id)));
    all.sorted_by(|a, b| {
        let [first, second] = [a, b].map(|it| &plane.analysis.statements[it.1]);
        let shared = &first.loops[..first.common_depth(second)];
        let time = |nth: usize| {
            shared.iter().zip(&plane.points[nth].counters).map(|(it, value)| value * it.step.signum())
        };
        time(a.0).cmp(time(b.0)).then(a.1.cmp(&b.1))
    })
}
