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

/// The direct dependences: from a write to the reads of its value, and from all of those to the next write. The rest
/// follow by transitivity.
pub fn find(plane: &Plane) -> Vec<Arrow> {
    let mut histories: HashMap<(ArrayId, Vec<i64>), History> = HashMap::new();
    let mut found: BTreeMap<[usize; 2], bool> = BTreeMap::new();
    for (nth, statement) in instances(plane) {
        let point = &plane.points[nth];
        let references = plane.analysis.statements[statement].references();
        let orders = |own: &&Reference| plane.holds(&own.domain, point) && !is_reduced(plane, statement, own);
        for reference in references.iter().filter(orders) {
            let indices = reference.access.indices();
            let element = indices.and_then(|all| all.iter().map(|index| plane.value(index, point)).collect());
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

/// Whether it is the accumulator of a reduction that can be parallelized, and so forces no order on the iterations.
pub fn is_reduced(plane: &Plane, statement: StatementId, reference: &Reference) -> bool {
    let mut own =
        plane.analysis.reducibles.iter().filter(|reducible| reducible.statements.contains(&statement));
    own.any(|reducible| reducible.reduction.cells.contains(&reference.access))
}

/// How much a plane shows: the number of different distances in it.
pub fn variety(arrows: &[Arrow], plane: &Plane) -> usize {
    /// More than this come from a distance that is not constant, and only clutter the picture.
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
        let [first, second] = [a, b].map(|&(_, id)| &plane.analysis.statements[id]);
        let shared = &first.loops[..first.common_depth(second)];
        let time = |nth: usize| {
            shared.iter().zip(&plane.points[nth].counters).map(|(each, value)| value * each.step.signum())
        };
        time(a.0).cmp(time(b.0)).then(a.1.cmp(&b.1))
    })
}
