//! Undoes loop inversion: moves the test of a `do … while` to the top. The guard has to vouch for the first one.
//! ```text
//! loop { s; if c {} else { leave } }   becomes   if c {} else { unreachable }; while c { s }
//! ```

use ir::{
    Assign, BinaryOp, Condition, Expr, ExprKind, Jump, Leave, Nest, Node, Reason, VarKind, walk, walk_mut,
};

pub fn undo_inversion(nest: &mut Nest) {
    walk_mut(&mut nest.body, &mut |node| {
        if let Node::Block { label, body } = node
            && let Some(Node::Loop(endless)) = body.last_mut()
            && endless.condition.as_test() == Some(&Condition::TRUE)
            && let Some(Node::If { condition, then, otherwise, at }) = endless.body.last().cloned()
            && let Some((Node::Leave(Leave { label: own, jump: Jump::Test, .. }), increments)) =
                otherwise.split_last()
            && own == label
            // The test comes before the counter's step, and at the top it would come after.
            && matches!(nest.vars[endless.counter].kind, VarKind::Counter { result: None })
            && !walk(&endless.body).flat_map(Node::inputs).any(|input| input.mentions(endless.counter))
            && let Some(condition) = before_increments(condition, &then, increments)
        {
            endless.body.pop();
            endless.body.extend(then);
            endless.condition = condition.clone();
            let otherwise = vec![Node::Unreachable(Reason::NotCounted.at(at))];
            body.insert(body.len() - 1, Node::If { condition, then: vec![], otherwise, at });
        }
    });
}

/// The test as it reads at the top of the next iteration, when its own increments have been made. Both arms make those.
fn before_increments(mut condition: Expr, increments: &[Node], on_leaving: &[Node]) -> Option<Expr> {
    (increments.len() == on_leaving.len()).then_some(())?;
    for (own, other) in increments.iter().zip(on_leaving) {
        let (Assign { target, value, .. }, other) = (own.as_assign()?, other.as_assign()?);
        let ExprKind::Binary(op @ (BinaryOp::Add | BinaryOp::Subtract), sides) = &value.uncast().kind else {
            return None;
        };
        // An increment of a `_Bool` cannot be undone.
        let is_step = value.ty.is_index()
            && sides[0].uncast().as_load() == Some(target)
            && sides[1].as_integer().is_some();
        (is_step && (target, value) == (&other.target, &other.value)).then_some(())?;
        let undo = if *op == BinaryOp::Add { BinaryOp::Subtract } else { BinaryOp::Add };
        let before = Expr::binary(undo, sides[0].clone(), sides[1].clone()).cast(value.ty);
        condition.replace(&|part| (part.as_load() == Some(target)).then(|| before.clone()));
    }
    Some(condition)
}
