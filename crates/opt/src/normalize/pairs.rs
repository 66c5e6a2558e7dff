//! Takes the depth of a product of small integers two steps at a time, where one instruction multiplies and adds both.
//!
//! Each operand becomes a pair of 16-bit values in one word, which packing then computes only once.

use ir::{
    Affine, Assign, Assumption, BinaryOp, Class, Condition, Expr, ExprKind, Loop, MathFunction, Nest, Node,
    Type, VarId, change_inputs, walk, walk_mut, written,
};
use itertools::Itertools;

use super::borders::renamed;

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
        if let Node::Loop(it) = &mut node {
            if let Some(both) = paired(nest, it, around) {
                nodes.extend(both);
                continue;
            }
            block(nest, &mut it.body, &[around, &[it.counter]].concat());
        }
        nodes.push(node);
    }
}

/// The loop over pairs, and the step that an odd count leaves.
fn paired(nest: &mut Nest, it: &Loop, around: &[VarId]) -> Option<[Node; 2]> {
    let sum = walk(&it.body).filter_map(Node::as_assign).exactly_one().ok()?;
    let inner = walk(&it.body).filter_map(Node::as_loop);
    let is_plain = |own: &Loop| own.step == 1 && !own.is_irregular() && nest.result_of(own.counter).is_none();
    let is_steered =
        |node: &Node| node.as_assign().is_none() && node.inputs().iter().any(|own| own.mentions(it.counter));
    let inner = inner.map(|own| is_plain(own).then_some(own.counter)).collect::<Option<Vec<_>>>()?;
    let factors = factors(nest, sum, it.counter, &[around, &inner].concat())?;
    let (start, count) = (it.bounds().0, it.trips()?);
    let ends_plainly = it.bounds().1.conjuncts().iter().all(|part| part.mentions(it.counter));
    if !is_plain(it) || !ends_plainly || walk(&it.body).any(is_steered) {
        return None;
    }
    let limits = [offsets(&factors[0])?, offsets(&factors[1])?].concat();
    nest.assumptions.extend(
        limits
            .into_iter()
            .map(|offset| Assumption {
                within: Condition::TRUE,
                holds: Condition::between(-GREATEST_OFFSET, &offset.into(), GREATEST_OFFSET),
                description: format!("{} fits in 16 bits", nest.vars[offset].name),
                at: it.at,
            })
            .collect_vec(),
    );

    let word = Type::unsigned(4);
    let pair = |factor: &Expr| {
        let [low, high] = [0, 1].map(|nth| {
            let mut own = factor.clone();
            own.substitute(&|var| (var == it.counter).then(|| Affine::from(var) * 2 + start + nth));
            own.cast(word)
        });
        let low = Expr::binary(BinaryOp::BitAnd, low, Expr::integer(0xFFFF, word));
        Expr::binary(BinaryOp::BitOr, low, Expr::binary(BinaryOp::ShiftLeft, high, Expr::integer(16, word)))
    };
    let products = Expr::call(MathFunction::PAIR_PRODUCTS, factors.iter().map(pair).collect(), word);
    let total =
        Expr::binary(BinaryOp::Add, nest.load(sum.target.clone()).cast(word), products).cast(Type::INT);
    let condition = Expr::test(Condition::less(Affine::from(it.counter) * 2 + 1, &count));
    let mut pairs = Loop { start: Expr::index(0), condition, ..it.clone() };
    walk_mut(&mut pairs.body, &mut |node| {
        if let Node::Assign(assign) = node {
            assign.value = total.clone();
        }
    });

    let is_odd = Condition::less(0, &count) & Condition::equal(count.modulo(2), 1);
    let (mut then, last) = (it.body.clone(), it.limit()?);
    change_inputs(&mut then, |input| input.substitute(&|var| (var == it.counter).then(|| last.clone())));
    let then = then.into_iter().map(|node| renamed(nest, node)).collect();
    Some([Node::Loop(pairs), Node::If { condition: Expr::test(is_odd), then, otherwise: vec![], at: it.at }])
}

/// The two factors, if `sum` adds up a product of matrices along `depth`, and along none of the `others`.
fn factors(nest: &Nest, sum: &Assign, depth: VarId, others: &[VarId]) -> Option<[Expr; 2]> {
    let ExprKind::Binary(BinaryOp::Add, sides) = &sum.value.kind else { return None };
    let ExprKind::Binary(BinaryOp::Multiply, factors) = &sides[1].kind else { return None };
    let changing = written(&nest.body);
    let is_shared = |own: &Expr, other: &Expr| {
        own.mentions(depth) && others.iter().any(|&it| other.mentions(it) && !own.mentions(it))
    };
    let is_product = sum.guard.is_none()
        && sum.value.ty == Type::INT
        && sides[0].as_load() == Some(&sum.target)
        && !sum.target.mentions(depth)
        && others.iter().all(|&it| sum.target.mentions(it) || !sides[1].mentions(it))
        && is_shared(&factors[0], &factors[1])
        && is_shared(&factors[1], &factors[0])
        && sides[1].loads().all(|it| it.indices().is_some() && !changing.contains(&it.array));
    is_product.then(|| (**factors).clone())
}

/// None unless the value fits in 16 bits, given that the variables which are added to it are small.
fn offsets(factor: &Expr) -> Option<Vec<VarId>> {
    let own = factor.widened_from();
    let is_byte = |it: &Expr| it.widened_from().ty.bytes == 1;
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
