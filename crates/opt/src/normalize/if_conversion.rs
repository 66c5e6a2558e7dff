//! If-conversion: turns each branch on data into guards on the assignments below it.
//! ```text
//! if a[i] > 0 { s; t }   becomes   taken = a[i] > 0; when taken, s; when taken, t
//! ```

use ir::{ArrayId, Assign, BinaryOp, Expr, Nest, Node, Position, Reason, Type, VarId, walk, walk_mut};

use super::edit::{counters_inside, with_body};
use super::error::Result;

pub fn if_convert(nest: &mut Nest) -> Result {
    with_body(nest, |nest, body| Pass { nest, outcomes: vec![] }.convert(body, &[]))
}

struct Pass<'a> {
    nest: &'a mut Nest,
    /// The scalars that hold which way a branch went.
    outcomes: Vec<ArrayId>,
}

impl Pass<'_> {
    fn convert(&mut self, block: &mut Vec<Node>, around: &[VarId]) -> Result {
        for mut node in std::mem::take(block) {
            let inside = counters_inside(&node, around);
            node.blocks_mut().into_iter().try_for_each(|inner| self.convert(inner, &inside))?;
            match node {
                Node::If { condition, then, otherwise, at } if condition.as_test().is_none() => {
                    let loops = walk(&then).chain(walk(&otherwise)).filter_map(Node::as_loop);
                    let is_live = |&counter: &VarId| self.nest.result_of(counter).is_some();
                    if let Some(live) = loops.map(|own| own.counter).find(is_live) {
                        let name = self.nest.vars[live].name.clone();
                        return Err(Reason::CounterOfIrregularLoop(name).at(at).into());
                    }
                    block.extend(self.flatten(condition, [then, otherwise], around, at));
                }
                other => block.push(other),
            }
        }
        Ok(())
    }

    fn flatten(
        &mut self,
        condition: Expr,
        arms: [Vec<Node>; 2],
        around: &[VarId],
        at: Position,
    ) -> Vec<Node> {
        let [mut then, mut otherwise] = arms;
        // Nothing can change a test on counters and sizes, so a loop under it can be skipped by that test.
        let is_fixed = condition.loads().next().is_none() && condition.parts().all(|part| part.ty.is_index());
        match (&then[..], &otherwise[..]) {
            ([Node::Loop(_)], []) | ([], [Node::Loop(_)]) if is_fixed => {
                self.guard(&mut then, &condition);
                self.guard(&mut otherwise, &condition.negated());
                [then, otherwise].concat()
            }
            ([Node::Assign(_)], []) => {
                self.guard(&mut then, &condition);
                then
            }
            ([Node::Assign(first)], [Node::Assign(second)])
                if first.target == second.target && first.guard.is_none() && second.guard.is_none() =>
            {
                let value = Expr::select(condition, first.value.clone(), second.value.clone());
                vec![Node::Assign(Assign::new(first.target.clone(), value))]
            }
            _ => {
                // The arms may change what the condition reads, so its outcome is kept.
                let outcome = self.nest.add_temporary("taken", Type::INT, around, at);
                self.outcomes.push(outcome.array);
                let taken = self.nest.load(outcome.clone());
                self.guard(&mut then, &taken);
                self.guard(&mut otherwise, &taken.negated());
                let truth = Expr::select(condition, Expr::integer(1, Type::INT), Expr::integer(0, Type::INT));
                [vec![Node::Assign(Assign::new(outcome, truth))], then, otherwise].concat()
            }
        }
    }

    fn guard(&self, block: &mut [Node], condition: &Expr) {
        walk_mut(block, &mut |node| {
            if let Node::Loop(for_loop) = node {
                for_loop.guarded = true;
            }
            let Node::Assign(assign) = node else { return };
            if self.outcomes.contains(&assign.target.array) {
                // An inner outcome is assigned unconditionally, so that analysis sees that it is private.
                assign.value =
                    Expr::select(condition.clone(), assign.value.clone(), Expr::integer(0, Type::INT));
            } else {
                let both =
                    assign.guard.take().map(|inner| Expr::binary(BinaryOp::And, condition.clone(), inner));
                assign.guard = Some(both.unwrap_or_else(|| condition.clone()));
            }
        });
    }
}
