//! What a function uses each of its inputs for, which says what values make sense there.

use std::collections::{BTreeMap, BTreeSet};

use ir::{
    Affine, ArrayKind, Assign, BinaryOp, Expr, ExprKind, Function, Jump, Leave, MathFunction, Node, ObjectId,
    VarKind, walk,
};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum InputRole {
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

pub fn roles(function: &Function) -> BTreeMap<ObjectId, InputRole> {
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
    roles: BTreeMap<ObjectId, InputRole>,
}

impl<'a> Uses<'a> {
    fn nodes(&self) -> impl Iterator<Item = &'a Node> + use<'a> {
        walk(&self.function.code.body)
    }

    fn assigns(&self) -> impl Iterator<Item = &'a Assign> + use<'a> {
        self.nodes().filter_map(Node::as_assign)
    }

    fn object(&self, expr: &Expr) -> Option<ObjectId> {
        match &expr.kind {
            ExprKind::Load(access) => Some(self.function.array_homes[&access.array]),
            ExprKind::Var(var) => self.function.input_homes.get(var).copied(),
            _ => None,
        }
    }

    /// The objects that an expression's value is computed from, but not those in its subscripts.
    fn sources(&self, expr: &Expr) -> BTreeSet<ObjectId> {
        match self.object(expr) {
            Some(own) => self.sources.get(&own).into_iter().flatten().copied().chain([own]).collect(),
            None => expr.operands().iter().flat_map(|operand| self.sources(operand)).collect(),
        }
    }

    fn follow_scalars(&mut self) {
        let mut known = None;
        while known.replace(self.sources.clone()).as_ref() != Some(&self.sources) {
            for assign in self.assigns().filter(|assign| assign.target.subscripts.is_empty()) {
                let more = self.sources(&assign.value);
                self.sources.entry(self.function.array_homes[&assign.target.array]).or_default().extend(more);
            }
        }
    }

    fn assign_role(&mut self, expr: &Expr, role: &InputRole) {
        for object in self.sources(expr) {
            match (self.roles.entry(object).or_insert(InputRole::Plain), role) {
                (InputRole::Index(known), InputRole::Index(more)) => known.extend(more.iter().cloned()),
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
            tests.chain(branch).for_each(|test| self.assign_role(test, &InputRole::Tested));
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
                self.assign_role(subscript, &InputRole::Index(Vec::from_iter(length)));
            }
        }
    }

    /// Whether the scalar is one that some statement steps with this operator.
    fn is_stepped(&self, scalar: &Expr, op: BinaryOp) -> bool {
        let own = self.assigns().filter(|assign| scalar.as_load() == Some(&assign.target));
        own.filter(|assign| assign.target.subscripts.is_empty() && !assign.value.ty.is_float()).any(|assign| {
            matches!(&assign.value.uncast().kind, ExprKind::Binary(own, sides) if *own == op && sides[0].uncast() == scalar)
        })
    }

    fn find_bounds(&mut self) {
        let breaks = |arm: &[Node]| {
            matches!(arm.last(), Some(Node::Leave(Leave { jump: Jump::Break | Jump::Test, .. })))
        };
        let exits = self.nodes().filter(|node| match node {
            Node::If { then, otherwise, .. } => breaks(then) || breaks(otherwise),
            _ => matches!(node, Node::Loop(_)),
        });
        let (conditions, mut ends): (Vec<_>, _) = (exits.flat_map(Node::inputs).collect(), Vec::new());
        let tests = conditions.iter().copied().flat_map(Expr::conjuncts);
        for sides in tests.map(Expr::operands).filter(|sides| sides.len() == 2) {
            for (counter, end) in [(&sides[0], &sides[1]), (&sides[1], &sides[0])] {
                let counter = without_offset(counter);
                if self.is_stepped(counter, BinaryOp::Add) {
                    let starts = self.assigns().filter(|assign| counter.as_load() == Some(&assign.target));
                    for start in
                        starts.filter_map(|assign| self.object(assign.value.uncast())).collect::<Vec<_>>()
                    {
                        self.roles.insert(start, InputRole::Start);
                    }
                    ends.push(end);
                } else if self.is_stepped(counter, BinaryOp::Subtract) {
                    ends.push(counter);
                }
            }
        }
        // As in `while (n--)`, where the test reads a copy.
        let tested: BTreeSet<_> = conditions.iter().flat_map(|test| self.sources(test)).collect();
        let values = self.assigns().flat_map(|assign| assign.value.parts());
        ends.extend(values.filter(|value| {
            self.object(value).is_some_and(|own| tested.contains(&own))
                && self.is_stepped(value, BinaryOp::Subtract)
        }));
        let rows = self.function.code.vars.values();
        ends.extend(
            rows.filter_map(|var| if let VarKind::Derived(length) = &var.kind { Some(length) } else { None }),
        );
        ends.into_iter().for_each(|end| self.assign_role(end, &InputRole::Bound));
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
