//! What a function uses each of its inputs for, which says what values make sense there.

use std::collections::{BTreeMap, BTreeSet};

use ir::{
    Affine, ArrayKind, BinaryOp, Expr, ExprKind, Function, Jump, Leave, MathFunction, Node, ObjectId,
    VarKind, walk,
};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Role {
    /// It says where a loop ends, or how long a row is.
    Bound,
    /// It says where a loop that counts up begins.
    Start,
    /// Part of a subscript, with the lengths of the dimensions that it picks from, where those are known.
    Index(Vec<Affine>),
    /// Its sign, or its being zero, may decide a branch.
    Tested,
    Plain,
}

pub fn roles(function: &Function) -> BTreeMap<ObjectId, Role> {
    let mut uses = Uses { function, sources: BTreeMap::new(), roles: BTreeMap::new() };
    uses.follow_scalars();
    // A later role replaces an earlier one.
    uses.find_tests();
    uses.find_indices();
    uses.find_bounds();
    uses.roles
}

struct Uses<'a> {
    function: &'a Function,
    /// For each scalar, the objects that its values are computed from.
    sources: BTreeMap<ObjectId, BTreeSet<ObjectId>>,
    roles: BTreeMap<ObjectId, Role>,
}

impl<'a> Uses<'a> {
    fn nodes(&self) -> impl Iterator<Item = &'a Node> + use<'a> {
        walk(&self.function.code.body)
    }

    fn object(&self, expr: &Expr) -> Option<ObjectId> {
        match &expr.kind {
            ExprKind::Load(access) => Some(self.function.array_homes[&access.array]),
            ExprKind::Var(var) => self.function.input_homes.get(var).copied(),
            _ => None,
        }
    }

    /// Without those that only say which element is read.
    fn sources(&self, expr: &Expr) -> BTreeSet<ObjectId> {
        match self.object(expr) {
            Some(own) => self.sources.get(&own).into_iter().flatten().copied().chain([own]).collect(),
            None => expr.operands().iter().flat_map(|it| self.sources(it)).collect(),
        }
    }

    fn follow_scalars(&mut self) {
        let mut known = None;
        while known.replace(self.sources.clone()).as_ref() != Some(&self.sources) {
            for assign in
                self.nodes().filter_map(Node::as_assign).filter(|it| it.target.subscripts.is_empty())
            {
                let more = self.sources(&assign.value);
                self.sources.entry(self.function.array_homes[&assign.target.array]).or_default().extend(more);
            }
        }
    }

    fn cast(&mut self, expr: &Expr, role: &Role) {
        for object in self.sources(expr) {
            match (self.roles.entry(object).or_insert(Role::Plain), role) {
                (Role::Index(known), Role::Index(more)) => known.extend(more.iter().cloned()),
                (known, _) => *known = role.clone(),
            }
        }
    }

    fn find_tests(&mut self) {
        for node in self.nodes() {
            let parts = node.inputs().into_iter().flat_map(Expr::parts);
            let tests = parts.filter_map(|part| match &part.kind {
                ExprKind::Select(parts) => Some(&parts[0]),
                ExprKind::Binary(op, _) if op.is_comparison() => Some(part),
                ExprKind::Call(MathFunction::FABS | MathFunction::ABS, _) => Some(part),
                _ => None,
            });
            let branch = node.inputs().into_iter().filter(|_| node.as_assign().is_none());
            tests.chain(branch).for_each(|test| self.cast(test, &Role::Tested));
        }
    }

    fn find_indices(&mut self) {
        for access in self.nodes().flat_map(Node::accesses) {
            let array = &self.function.code.arrays[access.array];
            let rows = match array.kind {
                ArrayKind::Object { rows, .. } => Some(rows.map(Affine::from)),
                ArrayKind::Pointer { .. } => Some(None),
                _ => None,
            };
            let lengths = rows.into_iter().chain(array.extents.iter().cloned().map(Some));
            for (subscript, length) in access.subscripts.iter().zip(lengths) {
                self.cast(subscript, &Role::Index(Vec::from_iter(length)));
            }
        }
    }

    /// Whether the scalar is one that some statement steps with this operator.
    fn is_stepped(&self, scalar: &Expr, op: BinaryOp) -> bool {
        let own = self.nodes().filter_map(Node::as_assign).filter(|it| scalar.as_load() == Some(&it.target));
        own.filter(|it| it.target.subscripts.is_empty() && !it.value.ty.is_float()).any(|it| {
            matches!(&it.value.uncast().kind, ExprKind::Binary(own, sides) if *own == op && sides[0].uncast() == scalar)
        })
    }

    fn find_bounds(&mut self) {
        let exits = self.nodes().filter(|it| match it {
            Node::If { then, otherwise, .. } => [then, otherwise].iter().any(|it| {
                matches!(it.last(), Some(Node::Leave(Leave { jump: Jump::Break | Jump::Test, .. })))
            }),
            _ => matches!(it, Node::Loop(_)),
        });
        let (conditions, mut ends): (Vec<_>, _) = (exits.flat_map(Node::inputs).collect(), Vec::new());
        for sides in conditions
            .iter()
            .copied()
            .flat_map(Expr::conjuncts)
            .map(Expr::operands)
            .filter(|it| it.len() == 2)
        {
            for (counter, end) in [(&sides[0], &sides[1]), (&sides[1], &sides[0])] {
                let counter = without_offset(counter);
                if self.is_stepped(counter, BinaryOp::Add) {
                    let homes = self.nodes().filter_map(Node::as_assign);
                    let starts = homes.filter(|it| counter.as_load() == Some(&it.target));
                    for start in starts.filter_map(|it| self.object(it.value.uncast())).collect::<Vec<_>>() {
                        self.roles.insert(start, Role::Start);
                    }
                    ends.push(end);
                } else if self.is_stepped(counter, BinaryOp::Subtract) {
                    ends.push(counter);
                }
            }
        }
        // As in `while (n--)`, where the test reads a copy.
        let tested: BTreeSet<_> = conditions.iter().flat_map(|it| self.sources(it)).collect();
        let values = self.nodes().filter_map(Node::as_assign).flat_map(|it| it.value.parts());
        ends.extend(values.filter(|it| {
            self.object(it).is_some_and(|own| tested.contains(&own))
                && self.is_stepped(it, BinaryOp::Subtract)
        }));
        let rows = self.function.code.vars.values();
        ends.extend(
            rows.filter_map(|var| if let VarKind::Derived(length) = &var.kind { Some(length) } else { None }),
        );
        ends.into_iter().for_each(|end| self.cast(end, &Role::Bound));
    }
}

/// The `i` of `i + 3`.
fn without_offset(expr: &Expr) -> &Expr {
    match &expr.uncast().kind {
        ExprKind::Binary(BinaryOp::Add | BinaryOp::Subtract, sides) if sides[1].loads().next().is_none() => {
            without_offset(&sides[0])
        }
        _ => expr.uncast(),
    }
}
