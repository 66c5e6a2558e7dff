//! Forward substitution: replaces an integer temporary by its definition, so that subscripts and bounds show what
//! they depend on.
//! ```text
//! left = i - 1; a[left]   becomes   left = i - 1; a[i - 1]
//! ```

use std::collections::BTreeSet;

use ir::{ArrayId, Assign, Expr, ExprKind, Nest, Node, change_inputs, walk, written};

use super::edit::{assignments, replace_loads};

/// Keeps a chain of temporaries that each use the last one twice from growing exponentially.
const MAX_DEFINITION: usize = 96;

pub struct Substitution {
    /// The scalars whose values reach a subscript or a bound. Only they are worth computing twice.
    indexing: BTreeSet<ArrayId>,
    /// The arrays that a definition cannot be moved past.
    changing: BTreeSet<ArrayId>,
}

impl Substitution {
    pub fn new(nest: &Nest, body: &[Node]) -> Self {
        let subscripts = walk(body).flat_map(Node::accesses).flat_map(|access| &access.subscripts);
        let bounds = walk(body).filter(|node| matches!(node, Node::Loop(_))).flat_map(Node::inputs);
        let mut pending: Vec<_> =
            subscripts.chain(bounds).flat_map(Expr::loads).map(|load| load.array).collect();
        let mut indexing = BTreeSet::new();
        while let Some(scalar) = pending.pop() {
            if nest.arrays[scalar].is_scalar() && indexing.insert(scalar) {
                let definitions = assignments(body).filter(|assign| assign.target.array == scalar);
                pending.extend(definitions.flat_map(Assign::loads).map(|load| load.array));
            }
        }
        let changing = written(body).into_iter().filter(|&array| !nest.arrays[array].is_scalar()).collect();
        Self { indexing, changing }
    }

    pub fn run(&self, block: &mut [Node]) {
        substitute_all(block, &|assign| self.is_definition(assign));
    }

    fn is_definition(&self, assign: &Assign) -> bool {
        let Assign { target, value, .. } = assign;
        let plain = |part: &Expr| match &part.kind {
            ExprKind::Load(load) => {
                self.indexing.contains(&target.array)
                    && load.array != target.array
                    && !self.changing.contains(&load.array)
            }
            ExprKind::Call(..) => false,
            _ => true,
        };
        target.subscripts.is_empty()
            && value.parts().all(|part| plain(part) && !part.ty.is_float())
            && value.parts().count() <= MAX_DEFINITION
    }

    /// Turns a branch that only sets an indexing scalar, such as `if (x < 0) x = 0`, into one assignment.
    pub fn merge_branches(&self, nest: &Nest, block: &mut [Node]) {
        for node in block {
            node.blocks_mut().into_iter().for_each(|inner| self.merge_branches(nest, inner));
            let Node::If { condition, then, otherwise, .. } = node else { continue };
            let [Node::Assign(first)] = &then[..] else { continue };
            let second = match &otherwise[..] {
                [] => nest.load(first.target.clone()),
                [Node::Assign(second)] if second.target == first.target => second.value.clone(),
                _ => continue,
            };
            if self.indexing.contains(&first.target.array) {
                let value = Expr::select(condition.clone(), first.value.clone(), second);
                *node = Node::Assign(Assign::new(first.target.clone(), value));
            }
        }
    }
}

/// Substitutes each assignment that `is_definition` into the statements after it.
pub fn substitute_all(block: &mut [Node], is_definition: &dyn Fn(&Assign) -> bool) {
    for index in 0..block.len() {
        let (node, later) = block[index..].split_first_mut().expect("the index is in range");
        node.blocks_mut().into_iter().for_each(|inner| substitute_all(inner, is_definition));
        if let Some(definition) = node.as_assign().filter(|assign| is_definition(assign)) {
            substitute(definition, later);
        }
    }
}

/// Replaces the uses of a scalar, until it or what it was computed from changes.
fn substitute(definition: &Assign, later: &mut [Node]) {
    let Assign { target, value, .. } = definition;
    let sources: BTreeSet<_> = value.loads().map(|load| load.array).chain([target.array]).collect();
    for next in later.chunks_mut(1) {
        if written(next).is_disjoint(&sources) {
            change_inputs(next, |input| replace_loads([input], target, value));
            continue;
        }
        // What is evaluated before the change still sees the old values.
        match &mut next[0] {
            Node::Loop(for_loop) => replace_loads([&mut for_loop.start], target, value),
            node => {
                replace_loads(node.inputs_mut(), target, value);
                node.blocks_mut().into_iter().for_each(|arm| substitute(definition, arm));
            }
        }
        break;
    }
}
