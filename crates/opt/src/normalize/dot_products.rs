//! Dot-product idiom: takes a matrix product of small integers two steps at a time, where one instruction multiplies
//! and adds both. Each operand becomes a pair of 16-bit values in one word, which packing computes only once.
//! ```text
//! for k in 0..n { c += a[k] * b[k] }   becomes   for k in 0..n / 2 { c += dot(pair(a, 2 * k), pair(b, 2 * k)) }
//! ```

use ir::{
    Affine, Assign, BinaryOp, Class, Condition, Expr, ExprKind, Loop, MathFunction, Nest, Node, Type, Var,
    VarId, walk, walk_mut, written,
};
use itertools::Itertools;

use super::edit::{
    assignments, assume, instantiate, is_regular, only_if, tests_only_counter, with_new_counters,
};

/// Added to a byte, an offset of this size still leaves 16 bits.
const GREATEST_OFFSET: i64 = 32_000;

pub fn pair_products(nest: &mut Nest) {
    if nest.capabilities.multiplies_pairs {
        let mut body = nest.body.clone();
        block(nest, &mut body, &[]);
        nest.body = body;
    }
}

fn block(nest: &mut Nest, nodes: &mut Vec<Node>, around: &[VarId]) {
    for mut node in std::mem::take(nodes) {
        if let Node::Loop(for_loop) = &mut node {
            if let Some(both) = paired(nest, for_loop, around) {
                nodes.extend(both);
                continue;
            }
            block(nest, &mut for_loop.body, &[around, &[for_loop.counter]].concat());
        }
        nodes.push(node);
    }
}

/// The loop over pairs, and the step that an odd count leaves.
fn paired(nest: &mut Nest, for_loop: &Loop, around: &[VarId]) -> Option<[Node; 2]> {
    let Loop { counter, at, ref body, .. } = *for_loop;
    let sum = assignments(body).exactly_one().ok()?;
    let inner = walk(body).filter_map(Node::as_loop);
    let controls_flow =
        |node: &Node| node.as_assign().is_none() && node.inputs().iter().any(|own| own.mentions(counter));
    let inner = inner.map(|own| is_regular(nest, own).then_some(own.counter)).collect::<Option<Vec<_>>>()?;
    let factors = factors(nest, sum, counter, &[around, &inner].concat())?;
    let (start, count) = (for_loop.bounds().0, for_loop.trips()?);
    if !is_regular(nest, for_loop) || !tests_only_counter(for_loop) || walk(body).any(controls_flow) {
        return None;
    }
    for offset in [offsets(&factors[0])?, offsets(&factors[1])?].concat() {
        let holds = Condition::between(-GREATEST_OFFSET, &offset.into(), GREATEST_OFFSET);
        let description = format!("{} fits in 16 bits", nest.vars[offset].name);
        assume(nest, Condition::TRUE, holds, description, at);
    }

    let word = Type::unsigned(4);
    let pair = |factor: &Expr| {
        let [low, high] = [0, 1].map(|nth| {
            let mut own = factor.clone();
            own.substitute(&|var| (var == counter).then(|| Affine::from(var) * 2 + start + nth));
            own.cast(word)
        });
        let low = Expr::binary(BinaryOp::BitAnd, low, Expr::integer(0xFFFF, word));
        Expr::binary(BinaryOp::BitOr, low, Expr::binary(BinaryOp::ShiftLeft, high, Expr::integer(16, word)))
    };
    let products = Expr::call(MathFunction::PAIR_PRODUCTS, factors.iter().map(pair).collect(), word);
    let total =
        Expr::binary(BinaryOp::Add, nest.load(sum.target.clone()).cast(word), products).cast(Type::INT);
    let condition = Expr::test(Condition::less(Affine::from(counter) * 2 + 1, &count));
    let mut pairs = Loop { start: Expr::index(0), condition, ..for_loop.clone() };
    walk_mut(&mut pairs.body, &mut |node| {
        if let Node::Assign(assign) = node {
            assign.value = total.clone();
        }
    });

    let is_odd = Condition::less(0, &count) & Condition::equal(count.modulo(2), 1);
    let last = instantiate(body, counter, &for_loop.limit()?);
    let last = last.into_iter().map(|node| with_new_counters(nest, node, Var::clone)).collect();
    Some([Node::Loop(pairs), only_if(is_odd, last, at)])
}

/// The two factors, if `sum` adds up a product of matrices along `depth`, and along none of the `others`.
fn factors(nest: &Nest, sum: &Assign, depth: VarId, others: &[VarId]) -> Option<[Expr; 2]> {
    let ExprKind::Binary(BinaryOp::Add, sides) = &sum.value.kind else { return None };
    let ExprKind::Binary(BinaryOp::Multiply, factors) = &sides[1].kind else { return None };
    let changing = written(&nest.body);
    let is_shared = |own: &Expr, other: &Expr| {
        own.mentions(depth) && others.iter().any(|&counter| other.mentions(counter) && !own.mentions(counter))
    };
    let is_product = sum.guard.is_none()
        && sum.value.ty == Type::INT
        && sides[0].as_load() == Some(&sum.target)
        && !sum.target.mentions(depth)
        && others.iter().all(|&counter| sum.target.mentions(counter) || !sides[1].mentions(counter))
        && is_shared(&factors[0], &factors[1])
        && is_shared(&factors[1], &factors[0])
        && sides[1].loads().all(|access| access.indices().is_some() && !changing.contains(&access.array));
    is_product.then(|| (**factors).clone())
}

/// None unless the value fits in 16 bits, given that the variables which are added to it are small.
fn offsets(factor: &Expr) -> Option<Vec<VarId>> {
    let own = factor.widened_from();
    let is_byte = |part: &Expr| part.widened_from().ty.bytes == 1;
    match &own.kind {
        _ if is_byte(own) || own.ty.bytes == 2 && own.ty.class == Class::Signed => Some(vec![]),
        ExprKind::Binary(BinaryOp::Add | BinaryOp::Subtract, sides) if is_byte(&sides[0]) => {
            match sides[1].widened_from().kind {
                _ if is_byte(&sides[1]) => Some(vec![]),
                ExprKind::Integer(value) => (value.abs() <= GREATEST_OFFSET.into()).then(Vec::new),
                ExprKind::Var(var) => Some(vec![var]),
                _ => None,
            }
        }
        _ => None,
    }
}
