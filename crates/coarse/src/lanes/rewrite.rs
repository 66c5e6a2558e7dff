//! Puts a loop in its vector form. A scalar with a stride keeps the first lane's value, and each use adds the rest.
//!
//! ```text
//! k = r + x; a[k] = x; x = x + 1   becomes   k = r + x; a[k + lane] = x + lane; x = x + 1
//! ```

use ir::{
    Access, Affine, BinaryOp, Expr, ExprKind, Loop, Nest, Node, Type, VarId, change_accesses, replace_nodes,
    walk, written,
};
use itertools::Itertools;
use machine::Cpu;
use machine::costs::coarse::MOST_STATEMENTS_IN_PAIRS;

use super::Lanes;
use super::shapes::{Shape, Shapes, arithmetic};
use crate::build::{assign, long};
use crate::partials::combined;

impl Shapes {
    /// The loop itself runs at least one iteration if that is `held_back`.
    pub fn rewrite(mut self, header: &Loop, held_back: bool, cpu: &Cpu, nest: &mut Nest) -> Option<Lanes> {
        let (lane, mut body) = (nest.add_counter("lane"), header.body.clone());
        self.narrow_offsets(&mut body, nest);
        let mut types = Vec::new();
        replace_nodes(&mut body, &mut |mut node| {
            let shape = node.as_assign().and_then(|own| self.scalars.get(&own.target.array));
            if let Some((own, shape)) =
                node.as_assign().zip(shape).filter(|(_, shape)| **shape != Shape::Varying)
            {
                let Shape::Strided(stride) = shape else { return vec![node] };
                return vec![assign(stride, self.stride(&own.value, nest).expect("it has one")), node];
            }
            let is_uniform =
                node.as_assign().is_none() && node.inputs().iter().all(|test| self.is_uniform(test, nest));
            match &mut node {
                Node::Assign(own) => {
                    self.in_access(&mut own.target, lane, nest);
                    self.in_value(&mut own.value, lane, nest);
                    types.extend(own.types());
                }
                Node::If { condition, .. } | Node::Loop(Loop { condition, .. }) if !is_uniform => {
                    self.in_value(condition, lane, nest);
                    types.extend(condition.types());
                }
                _ => {}
            }
            vec![node]
        });
        let width = cpu.lanes(types).filter(|width| *width > 1)?;
        // The iterations of an inner loop wait for one another, so a second vector runs in the gaps.
        let is_short = walk(&body).count() <= MOST_STATEMENTS_IN_PAIRS;
        let vectors = if is_short && !header.is_innermost() { 2 } else { 1 };
        let others = (width * vectors) as i64 - 1;

        let ahead = others + i64::from(held_back);
        let tests =
            header.condition.conjuncts().into_iter().map(|test| self.holds_ahead(test, ahead, header));
        let assumed = self
            .assumed
            .iter()
            .unique()
            .map(|step| Some(Expr::binary(BinaryOp::Equal, step.clone(), long(1))));
        let test = Expr::joined(BinaryOp::And, tests.chain(assumed).collect::<Option<Vec<_>>>()?)?;
        let mut advance = Vec::new();
        for (&id, step) in &self.steps {
            let scalar = Access::scalar(id, header.at);
            let by = arithmetic(BinaryOp::Multiply, long(others), step.clone());
            advance.push(assign(&scalar, combined(BinaryOp::Add, nest.load(scalar.clone()), by)));
            if let Shape::Strided(stride) = &self.scalars[&id] {
                body.insert(0, assign(stride, step.clone()));
            }
        }
        let scalars = self.scalars.iter().filter(|(_, shape)| **shape == Shape::Varying);
        let mut varying = self.arrays;
        varying.extend(scalars.map(|(&id, _)| (id, vec![])));
        let mut sums = Vec::new();
        for id in self.sums {
            let whole = Access::scalar(id, header.at);
            let parts = nest.add_temporary("parts", nest.arrays[id].element, &[], header.at);
            replace_nodes(&mut body, &mut |node| match node.as_assign().filter(|own| own.target == whole) {
                Some(own) => {
                    let term = crate::partials::term(own, BinaryOp::Add);
                    vec![assign(&whole, combined(BinaryOp::Add, nest.load(whole.clone()), term))]
                }
                None => vec![node],
            });
            change_accesses(&mut body, |access| access.redirect(&whole, &parts));
            varying.remove(&id);
            varying.insert(parts.array, vec![]);
            self.blended.insert(parts.array);
            sums.push((whole, parts));
        }
        Some(Lanes {
            of: header.counter,
            lane,
            width,
            vectors,
            test,
            has_assumptions: !self.assumed.is_empty(),
            body,
            advance,
            varying,
            blended: self.blended,
            sums,
        })
    }

    /// The offset of a pointer is a `long`, which would halve the lanes. If it is a sum of `int`s, they are kept instead.
    fn narrow_offsets(&mut self, body: &mut Vec<Node>, nest: &mut Nest) {
        fn terms(value: &Expr) -> Option<Vec<Expr>> {
            match &value.kind {
                ExprKind::Binary(BinaryOp::Add, sides) => {
                    Some([terms(&sides[0])?, terms(&sides[1])?].concat())
                }
                ExprKind::Cast(narrow) if narrow.ty == Type::INT => Some(vec![(**narrow).clone()]),
                _ => None,
            }
        }
        let is_wide =
            |id| self.scalars.get(&id) == Some(&Shape::Varying) && nest.arrays[id].element == Type::LONG;
        let wide = walk(body).filter_map(Node::as_assign).filter(|own| is_wide(own.target.array));
        let single = wide.into_group_map_by(|own| own.target.array).into_iter().sorted_by_key(|(id, _)| *id);
        let found = single.filter_map(|(_, all)| {
            Some((all[0].target.clone(), terms(&all.into_iter().exactly_one().ok()?.value)?))
        });
        for (offset, terms) in found.filter(|(own, _)| !self.blended.contains(&own.array)).collect_vec() {
            let parts =
                terms.iter().map(|_| nest.add_temporary("part", Type::INT, &[], offset.at)).collect_vec();
            self.scalars.remove(&offset.array);
            self.scalars.extend(parts.iter().map(|part| (part.array, Shape::Varying)));
            replace_nodes(body, &mut |node| match node.as_assign().is_some_and(|own| own.target == offset) {
                true => parts.iter().zip(&terms).map(|(part, term)| assign(part, term.clone())).collect(),
                false => vec![node],
            });
            let sum = Expr::joined(
                BinaryOp::Add,
                parts.iter().map(|part| nest.load(part.clone()).cast(Type::LONG)),
            );
            ir::change_inputs(body, |input| {
                input.replace(&|part| sum.clone().filter(|_| part.as_load() == Some(&offset)))
            });
        }
    }

    fn in_value(&self, expr: &mut Expr, lane: VarId, nest: &Nest) {
        match &mut expr.kind {
            ExprKind::Load(access) if !access.subscripts.is_empty() => self.in_access(access, lane, nest),
            ExprKind::Load(_) => self.add_lanes(expr, lane, nest),
            _ => expr.operands_mut().iter_mut().for_each(|operand| self.in_value(operand, lane, nest)),
        }
    }

    fn in_access(&self, access: &mut Access, lane: VarId, nest: &Nest) {
        for index in &mut access.subscripts {
            match self.stride(index, nest) {
                Some(_) => self.add_lanes(index, lane, nest),
                None => self.in_value(index, lane, nest),
            }
        }
    }

    /// Makes the first lane's value that of each, if it has a stride.
    fn add_lanes(&self, expr: &mut Expr, lane: VarId, nest: &Nest) {
        let Some(stride) = self.stride(expr, nest).filter(|stride| *stride != long(0)) else { return };
        let numbers = |by: i64| Expr::new(ExprKind::Index(Affine::from(lane) * by), expr.ty);
        let rest = match stride.as_integer() {
            Some(constant) => numbers(constant as i64),
            None => Expr::binary(BinaryOp::Multiply, stride.cast(expr.ty), numbers(1)),
        };
        *expr = Expr::binary(BinaryOp::Add, expr.clone(), rest);
    }

    /// Whether a comparison of an induction variable with a bound holds now, and for so many more iterations.
    fn holds_ahead(&self, test: &Expr, ahead: i64, header: &Loop) -> Option<Expr> {
        use BinaryOp::*;
        let (op, [low, high]) = match &test.kind {
            ExprKind::Binary(op @ (Less | AtMost), sides) => (op, [&sides[0], &sides[1]]),
            ExprKind::Binary(op @ (Greater | AtLeast), sides) => (op, [&sides[1], &sides[0]]),
            _ => return None,
        };
        let stored = written(&header.body);
        let rate =
            |side: &Expr| match side.widened_from().as_load().and_then(|load| self.steps.get(&load.array)) {
                Some(step) => step.as_integer(),
                None => side.loads().all(|load| !stored.contains(&load.array)).then_some(0),
            };
        let closing = rate(low)?.checked_sub(rate(high)?).filter(|rate| (0..1 << 20).contains(rate))?;
        let (word, is_wide) = (Type::unsigned(8), low.ty.is_index() && low.ty.bytes >= 4);
        let gap = Expr::binary(Subtract, high.clone().cast(word), low.clone().cast(word));
        let least = Expr::integer(closing * i128::from(ahead), word);
        let is_far = Expr::binary(if matches!(op, Less | Greater) { Greater } else { AtLeast }, gap, least);
        is_wide.then(|| Expr::binary(And, test.clone(), is_far))
    }
}
