//! Stands in for what depends on data, where a nest is only to be analysed. No guard could check these.

use std::collections::HashMap;

use ir::{
    Assign, Condition, Expr, ExprKind, Nest, Node, Origin, Place, Position, Type, Var, VarId, VarKind,
    change_inputs, walk_mut, written,
};

/// Makes a size of each integer that is read from one unchanging element, such as the `first[row]` of an inner loop.
pub fn name_invariants(nest: &mut Nest) {
    let (mut body, mut sizes) = (std::mem::take(&mut nest.body), HashMap::new());
    let changing = written(&body);
    let mut name = |part: &mut Expr| {
        let Some(load) = part.as_load().filter(|it| nest.arrays[it.array].is_memory()) else { return };
        let is_fixed = part.loads().count() == 1 && !part.vars().into_iter().any(|var| nest.is_counter(var));
        if is_fixed && part.ty.is_index() && !changing.contains(&load.array) {
            let mut plain = part.clone();
            plain.rewrite(&mut |inner| *inner = inner.uncast().clone());
            let text = nest.show_expr(&plain);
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

/// Puts the bodies of these loops under a branch on data, since any iteration may not run.
pub fn may_stop(nest: &mut Nest, loops: &[Position]) {
    let going_on = nest.add_temporary("going_on", Type::INT, &[], Position::default());
    let condition = nest.load(going_on);
    walk_mut(&mut nest.body, &mut |node| match node {
        Node::Loop(it) if loops.contains(&it.at) => {
            let then = std::mem::take(&mut it.body);
            it.body = vec![Node::If { condition: condition.clone(), then, otherwise: vec![], at: it.at }];
        }
        _ => {}
    });
}

/// Lets a loop run between two unknown sizes, which covers whatever it really does.
pub fn cover(nest: &mut Nest, at: Position) {
    let mut body = std::mem::take(&mut nest.body);
    walk_mut(&mut body, &mut |node| {
        let Node::Loop(it) = node else { return };
        if it.at != at {
            return;
        }
        let [least, greatest] = ["least", "greatest"].map(|end| {
            let text = format!("{end} {}", nest.vars[it.counter].name);
            input(nest, Origin::value(Place::Unknown(text)), Type::LONG)
        });
        let start = std::mem::replace(&mut it.start, Expr::index(least));
        let test = std::mem::replace(&mut it.condition, Expr::test(Condition::at_most(it.counter, greatest)));
        // What the header reads still counts.
        let tested = nest.add_temporary("tested", start.ty, &[], at);
        let reads = Expr::select(test, start, Expr::integer(0, Type::INT));
        it.body.insert(0, Node::Assign(Assign::new(tested, reads)));
        (it.step, it.window) = (1, Some(Box::new([Expr::index(least), Expr::index(greatest)])));
        nest.vars[it.counter].ty = Type::LONG;
    });
    nest.body = body;
}

fn input(nest: &mut Nest, origin: Origin, ty: Type) -> VarId {
    nest.vars.add(Var { name: origin.to_string(), ty, kind: VarKind::Input(origin) })
}
