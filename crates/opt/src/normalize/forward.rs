//! Replaces an integer temporary by its definition, so that subscripts and bounds show what they depend on.

use std::collections::BTreeSet;

use ir::{ArrayId, Assign, Expr, ExprKind, Nest, Node, change_inputs, walk, written};

/// Keeps a chain of temporaries that each use the last one twice from growing exponentially.
const MAX_DEFINITION: usize = 96;

pub struct Forwarder {
    /// The scalars whose values reach a subscript or a bound. Only they are worth computing twice.
    steering: BTreeSet<ArrayId>,
    /// The arrays that a definition cannot be moved past.
    changing: BTreeSet<ArrayId>,
}

impl Forwarder {
    pub fn new(nest: &Nest, body: &[Node]) -> Self {
        let subscripts = walk(body).flat_map(Node::accesses).flat_map(|access| &access.subscripts);
        let bounds = walk(body).filter(|node| matches!(node, Node::Loop(_))).flat_map(Node::inputs);
        let mut pending: Vec<_> =
            subscripts.chain(bounds).flat_map(Expr::loads).map(|load| load.array).collect();
        let mut steering = BTreeSet::new();
        while let Some(scalar) = pending.pop() {
            if nest.arrays[scalar].is_scalar() && steering.insert(scalar) {
                let definitions =
                    walk(body).filter_map(Node::as_assign).filter(|assign| assign.target.array == scalar);
                pending.extend(definitions.flat_map(Assign::loads).map(|load| load.array));
            }
        }
        Self {
            steering,
            changing: written(body).into_iter().filter(|&array| !nest.arrays[array].is_scalar()).collect(),
        }
    }

    pub fn run(&self, block: &mut [Node]) {
        for index in 0..block.len() {
            let (node, later) = block[index..].split_first_mut().expect("the index is in range");
            node.blocks_mut().into_iter().for_each(|inner| self.run(inner));
            if let Some(definition) = node.as_assign().filter(|assign| self.is_definition(assign)) {
                substitute(definition, later);
            }
        }
    }

    fn is_definition(&self, assign: &Assign) -> bool {
        let Assign { target, value, .. } = assign;
        let plain = |part: &Expr| match &part.kind {
            ExprKind::Load(load) => {
                self.steering.contains(&target.array)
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

    /// Turns a branch that only sets a steering scalar, such as `if (x < 0) x = 0`, into one assignment.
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
            if self.steering.contains(&first.target.array) {
                *node = Node::Assign(Assign::new(
                    first.target.clone(),
                    Expr::select(condition.clone(), first.value.clone(), second),
                ));
            }
        }
    }
}

/// Replaces the uses of a scalar, until it or what it was computed from changes.
pub fn substitute(definition: &Assign, later: &mut [Node]) {
    let Assign { target, value, .. } = definition;
    let sources: BTreeSet<_> = value.loads().map(|load| load.array).chain([target.array]).collect();
    let replace = |input: &mut Expr| {
        input.replace(&|part| part.as_load().filter(|it| it.array == target.array).map(|_| value.clone()))
    };
    for next in later.chunks_mut(1) {
        if written(next).is_disjoint(&sources) {
            change_inputs(next, replace);
            continue;
        }
        // What is evaluated before the change still sees the old values.
        match &mut next[0] {
            Node::Loop(it) => replace(&mut it.start),
            node => {
                node.inputs_mut().into_iter().for_each(replace);
                node.blocks_mut().into_iter().for_each(|arm| substitute(definition, arm));
            }
        }
        break;
    }
}
