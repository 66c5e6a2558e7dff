//! Over-approximation of what depends on data, for a nest that is only analysed. No guard could check these forms.
//! ```text
//! for j in first[r]..first[r + 1]   becomes   for j in least..=greatest, both unknown
//! ```

use std::collections::HashMap;

use ir::{
    Assign, Condition, Expr, ExprKind, Jump, Label, Leave, Loop, MathFunction, Nest, Node, Origin, Place,
    Position, Type, Var, VarId, VarKind, change_inputs, walk, walk_mut, written,
};
use itertools::Itertools;

use super::edit::{change_loops, replace_loops};

/// Makes a size of each integer that is read from one unchanging element, such as the `first[row]` of an inner loop.
pub fn name_invariants(nest: &mut Nest) {
    let (mut body, mut sizes) = (std::mem::take(&mut nest.body), HashMap::new());
    let changing = written(&body);
    let mut name = |part: &mut Expr| {
        let Some(load) = part.as_load().filter(|load| nest.arrays[load.array].is_memory()) else { return };
        let is_fixed = part.loads().count() == 1 && !part.vars().into_iter().any(|var| nest.is_counter(var));
        if is_fixed && part.ty.is_index() && !changing.contains(&load.array) {
            let mut plain = part.clone();
            plain.rewrite(&mut |inner| *inner = inner.uncast().clone());
            let text = nest.quote(&plain);
            let size = sizes.entry(part.clone()).or_insert_with(|| {
                let origin = Origin { place: Place::Unknown(text), addressable: true };
                input(nest, origin, part.ty)
            });
            part.kind = ExprKind::Var(*size);
        }
    };
    change_inputs(&mut body, |input| input.rewrite(&mut name));
    nest.body = body;
}

/// Turns a jump that leaves an inner loop, but not the iteration of the outermost, into a `break` and a jump on data
/// after that loop. The `return` of an inlined function is such a jump.
pub fn lift_inner_exits(nest: &mut Nest) {
    let labels = |block: &[Node]| -> Vec<Label> {
        walk(block)
            .filter_map(|node| if let Node::Block { label, .. } = node { Some(*label) } else { None })
            .collect()
    };
    let (outermost, inner_labels) =
        (nest.at(), nest.outermost().flat_map(|outer| labels(&outer.body)).collect_vec());
    replace_loops(nest, |nest, inner| {
        let (at, own_labels, mut jumps) =
            (Some(inner.at).filter(|&at| at != outermost)?, labels(&inner.body), vec![]);
        let is_lifted = |leave: &Leave| {
            matches!(leave.jump, Jump::Return | Jump::Goto)
                && inner_labels.contains(&leave.label)
                && !own_labels.contains(&leave.label)
        };
        let mut lift = |block: &mut Vec<Node>| {
            let [before @ .., Node::Leave(leave)] = &mut block[..] else { return };
            if is_lifted(leave) {
                // What is set just before the jump, such as a function's result, has a value on that path.
                let results = before.iter().filter_map(Node::as_assign).filter(|assign| assign.replaces());
                let unknown = |result: &Assign| Assign {
                    value: Expr::call(MathFunction::UNKNOWN, vec![], result.value.ty),
                    ..result.clone()
                };
                let then = results
                    .map(unknown)
                    .map(Node::Assign)
                    .chain([Node::Leave(Leave { at, ..*leave })])
                    .collect();
                let has_left = nest.add_temporary("has_left", Type::INT, &[], Position::default());
                jumps.push(Node::If { condition: nest.load(has_left), then, otherwise: vec![], at });
                leave.jump = Jump::Break;
            }
        };
        lift(&mut inner.body);
        walk_mut(&mut inner.body, &mut |node| node.blocks_mut().into_iter().for_each(&mut lift));
        (!jumps.is_empty()).then(|| [vec![Node::Loop(inner.clone())], jumps].concat())
    });
}

/// Puts the bodies of these loops under a branch on data, since any iteration may not run.
pub fn may_stop(nest: &mut Nest, loops: &[Position]) {
    let going_on = nest.add_temporary("going_on", Type::INT, &[], Position::default());
    let condition = nest.load(going_on);
    change_loops(&mut nest.body, |Loop { body, at, .. }| {
        if loops.contains(at) {
            let then = std::mem::take(body);
            *body = vec![Node::If { condition: condition.clone(), then, otherwise: vec![], at: *at }];
        }
    });
}

/// Lets a loop run between two unknown sizes, which covers whatever it really does.
pub fn widen_bounds(nest: &mut Nest, at: Position) {
    let mut body = std::mem::take(&mut nest.body);
    change_loops(&mut body, |for_loop| {
        if for_loop.at != at {
            return;
        }
        let [least, greatest] = ["least", "greatest"].map(|end| {
            let text = format!("{end} {}", nest.vars[for_loop.counter].name);
            input(nest, Origin::value(Place::Unknown(text)), Type::LONG)
        });
        let start = std::mem::replace(&mut for_loop.start, Expr::index(least));
        let bounded = Expr::test(Condition::at_most(for_loop.counter, greatest));
        let test = std::mem::replace(&mut for_loop.condition, bounded);
        // The reads in the header still make dependences.
        let tested = nest.add_temporary("tested", start.ty, &[], at);
        let reads = Expr::select(test, start, Expr::integer(0, Type::INT));
        for_loop.body.insert(0, Node::Assign(Assign::new(tested, reads)));
        (for_loop.step, for_loop.data_bounds) =
            (1, Some(Box::new([Expr::index(least), Expr::index(greatest)])));
        nest.vars[for_loop.counter].ty = Type::LONG;
    });
    nest.body = body;
}

fn input(nest: &mut Nest, origin: Origin, ty: Type) -> VarId {
    nest.vars.add(Var { name: origin.to_string(), ty, kind: VarKind::Input(origin) })
}
