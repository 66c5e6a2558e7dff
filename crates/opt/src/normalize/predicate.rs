//! Turns each branch on data into guards on the assignments below it.

use ir::{
    ArrayId, Assign, BinaryOp, Expr, Nest, Node, Position, Reason, Refusal, Type, VarId, walk, walk_mut,
};

pub fn convert_branches(nest: &mut Nest) -> Result<(), Refusal> {
    let body = std::mem::take(&mut nest.body);
    nest.body = Pass { nest, outcomes: vec![], around: vec![] }.convert(body)?;
    Ok(())
}

struct Pass<'a> {
    nest: &'a mut Nest,
    /// The scalars that hold which way a branch went.
    outcomes: Vec<ArrayId>,
    around: Vec<VarId>,
}

impl Pass<'_> {
    fn convert(&mut self, block: Vec<Node>) -> Result<Vec<Node>, Refusal> {
        let mut converted = Vec::new();
        for mut node in block {
            let depth = self.around.len();
            self.around.extend(node.as_loop().map(|it| it.counter));
            for inner in node.blocks_mut() {
                *inner = self.convert(std::mem::take(inner))?;
            }
            self.around.truncate(depth);
            match node {
                Node::If { condition, then, otherwise, at } if condition.as_test().is_none() => {
                    let mut loops = walk(&then).chain(walk(&otherwise)).filter_map(Node::as_loop);
                    if let Some(it) = loops.find(|it| self.nest.result_of(it.counter).is_some()) {
                        return Err(
                            Reason::CounterOfIrregularLoop(self.nest.vars[it.counter].name.clone()).at(at)
                        );
                    }
                    drop(loops);
                    converted.extend(self.flatten(condition, then, otherwise, at));
                }
                other => converted.push(other),
            }
        }
        Ok(converted)
    }

    fn flatten(
        &mut self,
        condition: Expr,
        mut then: Vec<Node>,
        mut otherwise: Vec<Node>,
        at: Position,
    ) -> Vec<Node> {
        // Nothing can change a test on counters and sizes, so a loop under it can be skipped by that test.
        let is_fixed = condition.loads().next().is_none() && condition.parts().all(|it| it.ty.is_index());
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
                let outcome = self.nest.add_temporary("taken", Type::INT, &self.around, at);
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
            if let Node::Loop(it) = node {
                it.guarded = true;
            }
            let Node::Assign(assign) = node else { return };
            if self.outcomes.contains(&assign.target.array) {
                // An inner outcome is always set, which shows that it is private.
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
