//! Divergence analysis: which scalars are the same in all lanes, which grow evenly from lane to lane, and which vary.

use std::collections::{BTreeMap, BTreeSet};
use std::slice::from_ref;

use ir::{
    Access, Accumulation, Affine, ArrayId, ArrayKind, BinaryOp, Class, Expr, ExprKind, Label, Loop, Nest,
    Node, Type, UnaryOp, walk, written,
};
use itertools::Itertools;
use machine::costs::coarse::MOST_ELEMENTS_IN_LANES;

use super::Outer;
use crate::build::long;
use crate::liveness::{Live, Liveness, live_before};
use crate::partials::mentions;

#[derive(Clone, PartialEq)]
pub enum Shape {
    /// Each lane has so much more than the one before. Zero makes it uniform.
    Stride(i64),
    /// The same, by an amount that this variable holds.
    Strided(Access),
    Varying,
}

#[derive(Default)]
pub struct Shapes {
    /// Of the scalars that the loop assigns.
    pub scalars: BTreeMap<ArrayId, Shape>,
    /// What each iteration adds to an induction variable.
    pub steps: BTreeMap<ArrayId, Expr>,
    /// The steps that are taken to be one.
    pub assumed: Vec<Expr>,
    pub arrays: BTreeMap<ArrayId, Vec<Affine>>,
    pub blended: BTreeSet<ArrayId>,
    pub sums: Vec<ArrayId>,
}

impl Shapes {
    /// None if an iteration needs a variable from the one before, or leaves one for the code afterwards.
    pub fn find(node: &Node, liveness: &Liveness, outer: Option<&Outer>, nest: &mut Nest) -> Option<Self> {
        let (header, mut shapes, is_outer) = (node.as_loop()?, Self::default(), outer.is_some());
        let (stored, exposed) = (written(&header.body), live_before(from_ref(node), Live::new()));
        for &id in &stored {
            let array = &nest.arrays[id];
            let is_own =
                !array.is_memory() && (array.is_private_to(header.counter) || is_outer && !array.synthetic);
            if !array.is_scalar() && (is_own || outer.is_some_and(|outer| outer.scratch.contains(&id))) {
                shapes.arrays.insert(id, extents(id, nest)?);
            } else if !array.is_scalar() {
                // The columns of a log are the only others that iterations divide.
                (array.is_memory() || array.synthetic).then_some(())?;
            } else if let Some(step) =
                exposed.contains(&id).then(|| step(header, id, &stored, nest)).flatten()
            {
                shapes.add_induction(id, step, header.is_innermost(), nest);
            } else if exposed.contains(&id) {
                is_sum(&header.body, id).then_some(())?;
                shapes.sums.push(id);
                shapes.scalars.insert(id, Shape::Varying);
                shapes.blended.insert(id);
            } else if liveness.after(node).contains(&id)
                && outer.is_none_or(|outer| !outer.results.contains(&id))
            {
                return None;
            }
        }
        let elements = |extents: &Vec<Affine>| {
            extents.iter().try_fold(1i64, |all, own| all.checked_mul(own.as_constant()?))
        };
        let total = shapes.arrays.values().map(elements).fold_options(0, i64::saturating_add);
        total.filter(|total| *total <= MOST_ELEMENTS_IN_LANES)?;
        let mut known = None;
        while known.replace((shapes.scalars.clone(), shapes.blended.len()))
            != Some((shapes.scalars.clone(), shapes.blended.len()))
        {
            shapes.block(&header.body, false, liveness, nest);
        }
        let is_placed = |access: &Access| {
            let array = &nest.arrays[access.array];
            match shapes.arrays.contains_key(&access.array) {
                true => access.subscripts.iter().all(|index| shapes.is_uniform(index, nest)),
                false if !array.is_memory() && !array.is_scalar() && stored.contains(&access.array) => {
                    shapes.stride(&access.subscripts[0], nest).and_then(|own| own.as_integer()) > Some(0)
                }
                false if array.is_memory() && stored.contains(&access.array) && !is_outer => {
                    let strides =
                        access.subscripts.iter().map(|index| shapes.stride(index, nest)?.as_integer());
                    strides
                        .collect::<Option<Vec<_>>>()
                        .is_some_and(|all| all.iter().any(|stride| *stride != 0))
                }
                false => true,
            }
        };
        let are_linear = shapes.steps.keys().all(|id| shapes.scalars[id] != Shape::Varying);
        (are_linear && walk(&header.body).flat_map(Node::accesses).all(is_placed)).then_some(shapes)
    }

    /// In an innermost loop, a step that only the run knows is nearly always one.
    fn add_induction(&mut self, id: ArrayId, mut step: Expr, is_innermost: bool, nest: &mut Nest) {
        if step.as_integer().is_none() && is_innermost {
            self.assumed.push(std::mem::replace(&mut step, long(1)));
        }
        self.scalars.insert(id, Shape::of(Some(&step), id, nest));
        self.steps.insert(id, step);
    }

    /// Gives the labels that only some of the lanes jump to.
    fn block(
        &mut self,
        block: &[Node],
        mut is_masked: bool,
        liveness: &Liveness,
        nest: &mut Nest,
    ) -> BTreeSet<Label> {
        let mut labels = BTreeSet::new();
        for node in block {
            if let Some(own) = node.as_assign().filter(|own| own.target.subscripts.is_empty()) {
                // The first lane may be idle, and its value overflow.
                let is_safe = |stride: &Expr| !is_masked || own.value.ty.bytes == 8 || *stride == long(0);
                let stride = self.stride(&own.value, nest).filter(is_safe);
                self.join(own.target.array, stride, nest);
                continue;
            }
            let whole = from_ref(node);
            let mut diverges = node.inputs().into_iter().any(|test| !self.is_uniform(test, nest));
            let is_repeated = node.as_loop().is_some_and(|header| ir::jumps_out(&header.body));
            for inner in node.blocks() {
                labels.extend(self.block(inner, is_masked || diverges || is_repeated, liveness, nest));
            }
            diverges |= matches!(node, Node::Block { label, .. } if labels.contains(label));
            if diverges && !node.blocks().is_empty() {
                labels.extend(
                    walk(whole).filter_map(|own| {
                        if let Node::Leave(leave) = own { Some(leave.label) } else { None }
                    }),
                );
                // The second arm of a branch runs after the first.
                let has_arms = matches!(node, Node::If { otherwise, .. } if !otherwise.is_empty());
                let is_kept = |id: &ArrayId| {
                    liveness.after(node).contains(id)
                        || has_arms && liveness.before(node).contains(id)
                        || self.arrays.contains_key(id)
                };
                for id in written(whole).into_iter().filter(is_kept).collect_vec() {
                    self.blended.insert(id);
                    self.scalars.extend(nest.arrays[id].is_scalar().then_some((id, Shape::Varying)));
                }
            }
            is_masked |= ir::jumps_out(whole);
        }
        labels
    }

    fn join(&mut self, id: ArrayId, stride: Option<Expr>, nest: &mut Nest) {
        let constant = stride.as_ref().and_then(Expr::as_integer);
        let shape = match self.scalars.get(&id) {
            Some(Shape::Varying) => return,
            Some(Shape::Strided(_)) if stride.is_some() => return,
            Some(Shape::Stride(old)) if constant == Some((*old).into()) => return,
            Some(Shape::Stride(_)) if stride.is_some() => Shape::strided(id, nest),
            _ => Shape::of(stride.as_ref(), id, nest),
        };
        self.scalars.insert(id, shape);
    }

    pub fn is_uniform(&self, expr: &Expr, nest: &Nest) -> bool {
        self.stride(expr, nest) == Some(long(0))
    }

    /// How much more it is in each lane than in the one before, as a `long`. None if it varies.
    pub fn stride(&self, expr: &Expr, nest: &Nest) -> Option<Expr> {
        use BinaryOp::{Add, Multiply, Subtract};
        match expr
            .as_load()
            .map(|load| (self.scalars.get(&load.array), self.arrays.contains_key(&load.array)))
        {
            Some((Some(Shape::Stride(stride)), _)) => return Some(long(*stride)),
            Some((Some(Shape::Strided(stride)), _)) => return Some(nest.load(stride.clone())),
            Some((Some(Shape::Varying), _) | (_, true)) => return None,
            _ => {}
        }
        let strides = expr.operands().iter().map(|own| self.stride(own, nest)).collect::<Option<Vec<_>>>()?;
        let is_exact = |ty: Type| {
            ty.is_index() && (ty.bytes == 8 || ty == Type::INT && !nest.semantics.signed_overflow_wraps)
        };
        let (operands, zero) = (expr.operands(), long(0));
        match (&expr.kind, &strides[..]) {
            _ if strides.iter().all(|stride| *stride == zero) => Some(zero),
            _ if !is_exact(expr.ty) || !is_exact(operands[0].ty) => None,
            (ExprKind::Cast(_), [stride]) if expr.ty.bytes == 8 => Some(stride.clone()),
            (ExprKind::Unary(UnaryOp::Negate, _), [stride]) => {
                Some(arithmetic(Subtract, zero, stride.clone()))
            }
            (ExprKind::Binary(op @ (Add | Subtract), _), [left, right]) => {
                Some(arithmetic(*op, left.clone(), right.clone()))
            }
            (ExprKind::Binary(Multiply, _), _) => {
                let factor = strides.iter().position(|stride| *stride == zero)?;
                Some(arithmetic(
                    Multiply,
                    strides[1 - factor].clone(),
                    operands[factor].clone().cast(Type::LONG),
                ))
            }
            _ => None,
        }
    }
}

impl Shape {
    fn of(stride: Option<&Expr>, id: ArrayId, nest: &mut Nest) -> Self {
        match stride.map(|own| own.as_integer().filter(|own| own.abs() < 1 << 20)) {
            Some(Some(constant)) => Self::Stride(constant as i64),
            Some(None) => Self::strided(id, nest),
            None => Self::Varying,
        }
    }

    fn strided(id: ArrayId, nest: &mut Nest) -> Self {
        Self::Strided(crate::build::variable(nest, &format!("{}_stride", nest.arrays[id].name)))
    }
}

/// On `long`s, with small constants folded.
pub fn arithmetic(op: BinaryOp, left: Expr, right: Expr) -> Expr {
    let small = |side: &Expr| side.as_integer().filter(|own| own.abs() < 1 << 30).map(|own| own as i64);
    match (op, small(&left), small(&right)) {
        (BinaryOp::Add, Some(a), Some(b)) => long(a + b),
        (BinaryOp::Subtract, Some(a), Some(b)) => long(a - b),
        (BinaryOp::Multiply, Some(a), Some(b)) => long(a * b),
        (BinaryOp::Add, Some(0), _) | (BinaryOp::Multiply, Some(1), _) => right,
        (BinaryOp::Add | BinaryOp::Subtract, _, Some(0)) => left,
        _ => crate::partials::combined(op, left, right),
    }
}

/// What each iteration adds to an integer, if that is always the same.
fn step(header: &Loop, id: ArrayId, stored: &BTreeSet<ArrayId>, nest: &Nest) -> Option<Expr> {
    let assigns = |node: &&Node| node.as_assign().is_some_and(|own| own.target.array == id);
    let amount = |node: &Node| {
        let own = node.as_assign()?;
        let ExprKind::Binary(op @ (BinaryOp::Add | BinaryOp::Subtract), sides) = &own.value.kind else {
            return None;
        };
        let is_fixed =
            sides[1].loads().all(|load| load.subscripts.is_empty() && !stored.contains(&load.array));
        let is_harmless = sides[1].parts().all(|part| part.cost() <= 1 && !part.ty.is_float());
        (sides[0].as_load() == Some(&own.target) && is_fixed && is_harmless)
            .then(|| arithmetic(*op, long(0), sides[1].clone().cast(Type::LONG)))
    };
    let (ty, at_top) = (nest.arrays[id].element, header.body.iter().filter(assigns).collect_vec());
    let is_wide = ty.is_index() && (ty.bytes == 8 || ty.class == Class::Signed && ty.bytes == 4);
    (is_wide && walk(&header.body).filter(assigns).count() == at_top.len()).then_some(())?;
    at_top.into_iter().map(amount).fold_options(long(0), |sum, own| arithmetic(BinaryOp::Add, sum, own))
}

fn is_sum(body: &[Node], id: ArrayId) -> bool {
    mentions(body, id).all(|node| {
        let own = node.as_assign().filter(|own| own.target.array == id && own.value.ty.is_index());
        own.and_then(ir::Assign::accumulation) == Some(Accumulation::Operator(BinaryOp::Add))
    })
}

/// Of an array whose declaration gives them.
fn extents(id: ArrayId, nest: &Nest) -> Option<Vec<Affine>> {
    let array = &nest.arrays[id];
    let rows = match array.kind {
        ArrayKind::Private { .. } => None,
        ArrayKind::Object { rows, .. } if array.addressing == ir::Addressing::Direct => Some(rows?.into()),
        _ => return None,
    };
    Some(rows.into_iter().chain(array.extents.iter().cloned()).collect())
}
