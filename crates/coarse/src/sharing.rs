//! How the threads share each variable that the loop assigns: what OpenMP's clauses would say.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use ir::{Accumulation, ArrayId, ArrayKind, Expr, Label, Loop, Nest, Node, Reason, Refusal, walk, written};
use itertools::Itertools;

use crate::inspector::Footprints;
use crate::summary::{Summary, Use};
use crate::value::{Atom, OUTER, Value};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sharing {
    /// Each iteration assigns it before it reads it.
    Private,
    /// The same, and the value from the last iteration is read afterwards.
    LastPrivate,
    /// Each iteration adds the same amount.
    Linear,
    /// An array from outside of which each thread gets a copy. The inspector checks that it is written before it is read.
    Scratch,
    /// An array whose elements the iterations divide among themselves. The inspector checks that.
    Divided,
    /// Its statements are logged, and carried out in their order.
    Ordered,
}

pub type Sharings = BTreeMap<ArrayId, Sharing>;

/// `tallies` are ordered where they could also be tried as divided.
pub fn classify(
    nest: &Nest,
    outer: &Loop,
    summary: &Summary,
    footprints: &Footprints,
    tallies: &[ArrayId],
) -> Result<Sharings, Refusal> {
    let mut flow = Definitions::default();
    flow.read(&outer.condition, &BTreeSet::new());
    let always = flow.block(&outer.body, BTreeSet::new()).unwrap_or_default();
    let before = written(&nest.body);
    let of = |id: ArrayId| {
        let array = &nest.arrays[id];
        let closed_form =
            summary.loops[OUTER.0].inductions.get(&id).and_then(|value| summary.graph.loops(value));
        match array.kind {
            _ if tallies.contains(&id) => Sharing::Ordered,
            ArrayKind::Object { .. } | ArrayKind::Pointer { .. } => of_memory(id, nest, summary, footprints),
            ArrayKind::Private { .. } if !before.contains(&id) => Sharing::Private,
            _ if flow.exposed.contains(&id) => closed_form.map_or(Sharing::Ordered, |_| Sharing::Linear),
            _ if !array.is_live() => Sharing::Private,
            _ if always.contains(&id) || is_written_alike(id, summary) => Sharing::LastPrivate,
            _ => Sharing::Ordered,
        }
    };
    let mut sharings: Sharings = written(&outer.body).into_iter().map(|id| (id, of(id))).collect();
    let mut ordered = with(&sharings, Sharing::Ordered).collect();
    while spread(&outer.body, &mut ordered, None, nest)? {}
    sharings.extend(ordered.into_iter().map(|id| (id, Sharing::Ordered)));
    Ok(sharings)
}

pub fn with(sharings: &Sharings, wanted: Sharing) -> impl Iterator<Item = ArrayId> {
    sharings.iter().filter(move |(_, sharing)| **sharing == wanted).map(|(id, _)| *id)
}

/// The arrays that only gather sums, at places that the iteration looks up. Those places may well repeat.
pub fn tallies(outer: &Loop, nest: &Nest, summary: &Summary) -> Vec<ArrayId> {
    let is_tally = |&id: &ArrayId| {
        let touches = |node: &&Node| node.accesses().any(|access| access.array == id);
        let adds = |node: &Node| {
            let own = node.as_assign().filter(|assign| assign.target.array == id);
            matches!(own.and_then(ir::Assign::accumulation), Some(Accumulation::Operator(_)))
        };
        let is_load = |atom| matches!(&summary.graph.atoms[atom], Atom::Operation { shell, .. } if shell.as_load().is_some() && !summary.is_alike(&atom.into()));
        let is_looked_up = |own: &Use| {
            own.address()
                .flat_map(Value::atoms)
                .any(|atom| summary.graph.reached(atom).into_iter().any(is_load))
        };
        nest.arrays[id].is_memory()
            && walk(&outer.body).filter(touches).all(adds)
            && summary.uses_of(id).any(is_looked_up)
    };
    written(&outer.body).into_iter().filter(is_tally).collect()
}

fn of_memory(id: ArrayId, nest: &Nest, summary: &Summary, footprints: &Footprints) -> Sharing {
    let uses = summary.uses_of(id).collect_vec();
    let is_fixed = |own: &&Use| own.address().all(|part| summary.is_alike(part));
    let is_live = !matches!(nest.arrays[id].kind, ArrayKind::Object { live: false, .. });
    let in_one_row = |own: &&Use| !own.row.is_empty() && own.row.iter().all(|index| summary.is_alike(index));
    match () {
        _ if uses.is_empty() => Sharing::Divided,
        _ if !footprints.is_bounded(id) => Sharing::Ordered,
        _ if uses.iter().all(|own| is_fixed(own) && own.row.is_empty())
            && uses[0].writes
            && (!is_live || is_written_alike(id, summary)) =>
        {
            Sharing::Scratch
        }
        _ if uses.iter().any(|own| own.writes && (is_fixed(own) || in_one_row(own)))
            || has_short_dependence(&uses, summary) =>
        {
            Sharing::Ordered
        }
        _ => Sharing::Divided,
    }
}

/// Whether each iteration makes the same stores to it.
fn is_written_alike(id: ArrayId, summary: &Summary) -> bool {
    summary
        .uses_of(id)
        .filter(|own| own.writes)
        .all(|own| own.path.0.iter().all(|branch| summary.is_alike(&branch.test)))
}

/// Whether an iteration plainly begins where one of the next few does, which the inspector would only confirm.
fn has_short_dependence(uses: &[&Use], summary: &Summary) -> bool {
    let start = |own: &Use, iteration: i64| {
        let at = |atom| match summary.graph.atoms[atom] {
            Atom::Iteration(id) => Value::from(if id == OUTER { iteration } else { 0 }),
            _ => atom.into(),
        };
        own.address().map(|part| part.map(at)).collect_vec()
    };
    let moves = |own: &&&Use| start(own, 0) != start(own, 1);
    let stores: HashSet<_> =
        uses.iter().filter(moves).filter(|own| own.writes).map(|own| start(own, 0)).collect();
    uses.iter()
        .filter(moves)
        .any(|own| [-2, -1, 1, 2].into_iter().any(|distance| stores.contains(&start(own, distance))))
}

/// Orders all that depends on something ordered, and tells whether that was news. `under` is the ordered variable that
/// decides whether the block runs.
fn spread(
    block: &[Node],
    ordered: &mut BTreeSet<ArrayId>,
    under: Option<ArrayId>,
    nest: &Nest,
) -> Result<bool, Refusal> {
    let mut has_grown = false;
    for node in block {
        let cause = under.or(node
            .inputs()
            .into_iter()
            .flat_map(Expr::loads)
            .map(|load| load.array)
            .find(|id| ordered.contains(id)));
        let is_own_array = |id: ArrayId| !nest.arrays[id].is_scalar() && !nest.arrays[id].is_memory();
        match (node, cause) {
            (Node::Assign(assign), Some(_)) if !is_own_array(assign.target.array) => {
                has_grown |= ordered.insert(assign.target.array)
            }
            (Node::If { .. }, _) | (_, None) => {}
            (_, Some(cause)) => {
                return Err(Reason::Carries(nest.arrays[cause].name.clone()).at(node.at().unwrap_or_default()));
            }
        }
        for inner in node.blocks() {
            has_grown |= spread(inner, ordered, cause, nest)?;
        }
    }
    Ok(has_grown)
}

/// Finds the variables that an iteration may read before it has assigned them.
#[derive(Default)]
struct Definitions {
    exposed: BTreeSet<ArrayId>,
    jumps: Vec<(Label, BTreeSet<ArrayId>)>,
}

impl Definitions {
    fn read(&mut self, expr: &Expr, assigned: &BTreeSet<ArrayId>) {
        self.exposed.extend(expr.loads().map(|load| load.array).filter(|id| !assigned.contains(id)));
    }

    /// Gives those that are surely assigned at its end, if control gets there.
    fn block(&mut self, block: &[Node], assigned: BTreeSet<ArrayId>) -> Option<BTreeSet<ArrayId>> {
        block.iter().try_fold(assigned, |mut assigned, node| {
            node.inputs().into_iter().for_each(|input| self.read(input, &assigned));
            let mut ends = node
                .blocks()
                .into_iter()
                .filter_map(|inner| self.block(inner, assigned.clone()))
                .collect_vec();
            match node {
                Node::Assign(assign) => {
                    assigned.insert(assign.target.array);
                    return Some(assigned);
                }
                Node::Loop(_) => return Some(assigned),
                Node::Leave(leave) => self.jumps.push((leave.label, assigned)),
                Node::Block { label, .. } => {
                    ends.extend(self.jumps.extract_if(.., |(own, _)| own == label).map(|(_, own)| own))
                }
                _ => {}
            }
            ends.into_iter().reduce(|first, second| &first & &second)
        })
    }
}
