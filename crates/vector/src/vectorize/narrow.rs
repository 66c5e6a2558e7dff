//! Type narrowing: integer code in lanes of 8 or 16 bits, although C computes it in `int`.
//!
//! ```text
//! c[i] = (char)(((int)a[i] + (int)b[i]) >> 1)   =>   c[i] = (char)(((short)a[i] + (short)b[i]) >> 1)
//! ```
//!
//! Sums, products and bit operations need only the low bits of their operands. The other operations need
//! the whole values, which fit if their ranges say so. The result holds in vectors only, where C promotes nothing.

use std::collections::BTreeMap;

use ir::{Access, ArrayId, Assign, BinaryOp, Expr, ExprKind, MathFunction, Type, UnaryOp, VarId};
use opt::lower::{Code, Loop};

use super::frame::Lanes;
use super::{Context, legality};
use crate::Obstacle;

/// The least and the greatest value.
type Range = (i128, i128);

struct Narrower<'n, 'a> {
    cx: &'n mut Context<'a>,
    counter: VarId,
    /// Of a lane: unsigned, so that it may wrap.
    ty: Type,
    /// For each temporary, the one that holds its low bits, and its range at this point of the body.
    locals: BTreeMap<ArrayId, (Access, Range)>,
}

/// The loop in the narrowest lanes that can hold it, and how many of those a vector has.
pub fn narrow_loop(cx: &mut Context, node: &Loop) -> Option<(Loop, usize)> {
    let (body, width) = node
        .reductions
        .is_empty()
        .then(|| narrowest(cx, node.counter, |narrower| narrower.block(&node.body)))??;
    Some((Loop { body, ..node.clone() }, width))
}

/// The tests in the narrowest lanes that can hold them, and one vector of those.
pub fn narrow_tests(
    cx: &mut Context,
    tests: &[Expr],
    counter: VarId,
    step: i64,
) -> Result<(Vec<Expr>, Lanes), Obstacle> {
    let (tests, width) =
        match narrowest(cx, counter, |narrower| tests.iter().map(|test| narrower.truth(test)).collect()) {
            Some(narrow) => narrow,
            None => (tests.to_vec(), legality::width(cx, tests.iter().flat_map(Expr::types))?),
        };
    Ok((tests, Lanes { counter, step, width, vectors: 1, filled: None }))
}

fn narrowest<T>(
    cx: &mut Context,
    counter: VarId,
    narrow: impl Fn(&mut Narrower) -> Option<T>,
) -> Option<(T, usize)> {
    [1, 2].into_iter().find_map(|bytes| {
        let narrowed =
            narrow(&mut Narrower { cx, counter, ty: Type::unsigned(bytes), locals: BTreeMap::new() })?;
        Some((narrowed, cx.cpu.vector_bytes / usize::from(bytes)))
    })
}

impl Narrower<'_, '_> {
    fn block(&mut self, block: &[Code]) -> Option<Vec<Code>> {
        let narrow = |code: &Code| match code {
            Code::Assign(assign, stamp) => Some(Code::Assign(self.assign(assign)?, stamp.clone())),
            Code::Scope { locals, body } => {
                let locals = locals.iter().map(|&local| self.declare(local)).collect::<Option<_>>()?;
                Some(Code::Scope { locals, body: self.block(body)? })
            }
            _ => None,
        };
        block.iter().map(narrow).collect()
    }

    fn declare(&mut self, local: ArrayId) -> Option<ArrayId> {
        let is_scalar = self.cx.extents[&local].is_empty();
        let array = Some(self.cx.nest().arrays[local].clone())
            .filter(|array| array.element.is_index() && is_scalar)?;
        let low = self.cx.temporary(&array.name, self.ty);
        self.locals.insert(local, (low.clone(), array.element.range()));
        Some(low.array)
    }

    fn assign(&mut self, Assign { guard, target, value, .. }: &Assign) -> Option<Assign> {
        let guard = guard.as_ref().map_or(Some(None), |guard| self.truth(guard).map(Some))?;
        let (low, range) = (self.low(value)?, self.range(value));
        let Some((target, known)) = self.locals.get_mut(&target.array) else {
            return self
                .is_narrow(target)
                .then(|| Assign { guard, ..Assign::new(target.clone(), low.cast(value.ty)) });
        };
        *known = if guard.is_some() { hull(*known, range) } else { range };
        Some(Assign { guard, ..Assign::new(target.clone(), low) })
    }

    fn is_narrow(&self, access: &Access) -> bool {
        let element = self.cx.array(access).element;
        let mut in_subscripts = access.subscripts.iter().flat_map(Expr::loads);
        element.is_index()
            && element.bytes <= self.ty.bytes
            && !in_subscripts.any(|load| self.locals.contains_key(&load.array))
    }

    fn varies(&self, expr: &Expr) -> bool {
        expr.mentions(self.counter) || expr.loads().any(|load| self.locals.contains_key(&load.array))
    }

    /// The low bits of the value.
    fn low(&self, expr: &Expr) -> Option<Expr> {
        use BinaryOp::*;
        let (ty, bits) = (self.ty, 8 * i128::from(self.ty.bytes));
        let number = |value| Expr::integer(value, ty);
        Some(match &expr.kind {
            _ if !expr.ty.is_index() => return None,
            _ if !self.varies(expr) => expr.clone().cast(ty),
            ExprKind::Load(access) => match self.locals.get(&access.array) {
                Some((low, _)) => self.cx.load(low),
                None => self.is_narrow(access).then(|| expr.clone().cast(ty))?,
            },
            ExprKind::Cast(inner) if expr.ty.bytes >= ty.bytes || fits(self.range(inner), expr.ty) => {
                self.low(inner)?
            }
            ExprKind::Cast(inner) if expr.ty.range().0 == 0 => {
                Expr::binary(BitAnd, self.low(inner)?, number(expr.ty.range().1))
            }
            ExprKind::Cast(inner) => self.low(inner)?.cast(expr.ty).cast(ty),
            ExprKind::Unary(op, inner) if *op != UnaryOp::Not => {
                Expr::new(ExprKind::Unary(*op, Box::new(self.low(inner)?)), ty)
            }
            ExprKind::Binary(op, sides) if !op.is_test() => {
                match (op, &sides[1].kind) {
                    (Add | Subtract | BitAnd | BitOr | BitXor, _) => {
                        Expr::binary(*op, self.low(&sides[0])?, self.low(&sides[1])?)
                    }
                    // No processor of ours multiplies or shifts single bytes well.
                    _ if ty.bytes == 1 => return None,
                    (Multiply, _) => Expr::binary(*op, self.low(&sides[0])?, self.low(&sides[1])?),
                    (ShiftLeft, &ExprKind::Integer(by @ 0..)) if by < bits => {
                        Expr::binary(*op, self.low(&sides[0])?, number(by))
                    }
                    (ShiftRight | Divide | Remainder, &ExprKind::Integer(by @ 1..))
                        if !op.is_shift() || by < bits =>
                    {
                        let whole = self.holder(hull(self.range(&sides[0]), (by, by)))?;
                        Expr::binary(*op, self.low(&sides[0])?.cast(whole), Expr::integer(by, whole)).cast(ty)
                    }
                    _ => return None,
                }
            }
            ExprKind::Select(parts) => {
                Expr::select(self.truth(&parts[0])?, self.low(&parts[1])?, self.low(&parts[2])?)
            }
            ExprKind::Call(MathFunction::ABS, arguments) => {
                let signed = Some(Type::signed(ty.bytes)).filter(|&signed| fits(self.range(expr), signed))?;
                Expr::call(MathFunction::ABS, vec![self.low(&arguments[0])?.cast(signed)], signed).cast(ty)
            }
            ExprKind::Unary(..) | ExprKind::Binary(..) => {
                Expr::select(self.truth(expr)?, number(1), number(0))
            }
            _ => return None,
        })
    }

    fn truth(&self, expr: &Expr) -> Option<Expr> {
        match &expr.kind {
            _ if !self.varies(expr) => Some(expr.clone()),
            ExprKind::Unary(UnaryOp::Not, inner) => Some(self.truth(inner)?.negated()),
            ExprKind::Binary(op, sides) if op.is_logical() => {
                Some(Expr::binary(*op, self.truth(&sides[0])?, self.truth(&sides[1])?))
            }
            ExprKind::Binary(op, sides) if op.is_comparison() => self.comparison(*op, &sides[0], &sides[1]),
            _ => self.comparison(BinaryOp::Unequal, expr, &Expr::integer(0, expr.ty)),
        }
    }

    fn comparison(&self, op: BinaryOp, left: &Expr, right: &Expr) -> Option<Expr> {
        let side = |own: &Expr, other: &Expr| {
            let (least, greatest) = self.range(other);
            if self.varies(own) || self.holder(self.range(own)).is_some() {
                return Some((self.low(own)?, self.range(own)));
            }
            // Of a threshold, it only matters where it lies among the values of the other side.
            let near = ((least - 1).max(own.ty.range().0), (greatest + 1).min(own.ty.range().1));
            let limit = |value: Expr, beyond, end| {
                let end = Expr::integer(end, own.ty);
                Expr::select(Expr::binary(beyond, own.clone(), end.clone()), end, value)
            };
            Some((
                limit(limit(own.clone(), BinaryOp::Less, near.0), BinaryOp::Greater, near.1).cast(self.ty),
                near,
            ))
        };
        let (left, right) = left.ty.is_index().then(|| side(left, right).zip(side(right, left)))??;
        let whole = self.holder(hull(left.1, right.1))?;
        Some(Expr::binary(op, left.0.cast(whole), right.0.cast(whole)))
    }

    /// A type of a lane's size that has all these values.
    fn holder(&self, range: Range) -> Option<Type> {
        [self.ty, Type::signed(self.ty.bytes)].into_iter().find(|&ty| fits(range, ty))
    }

    fn range(&self, expr: &Expr) -> Range {
        self.unwrapped_range(expr).filter(|&range| fits(range, expr.ty)).unwrap_or(expr.ty.range())
    }

    fn unwrapped_range(&self, expr: &Expr) -> Option<Range> {
        let of = |nth: usize| expr.operands()[nth].ty.is_index().then(|| self.range(&expr.operands()[nth]));
        match &expr.kind {
            ExprKind::Integer(value) => Some((*value, *value)),
            ExprKind::Load(access) => self.locals.get(&access.array).map(|(_, range)| *range),
            ExprKind::Cast(_) => of(0),
            ExprKind::Unary(UnaryOp::Negate, _) => of(0).map(|(least, greatest)| (-greatest, -least)),
            ExprKind::Binary(op, _) if op.is_test() => Some((0, 1)),
            ExprKind::Binary(op, _) => combined(*op, of(0)?, of(1)?),
            ExprKind::Select(_) => Some(hull(of(1)?, of(2)?)),
            ExprKind::Call(MathFunction::ABS, _) => of(0).map(|(least, greatest)| (0, greatest.max(-least))),
            _ => None,
        }
    }
}

fn combined(op: BinaryOp, left: Range, right: Range) -> Option<Range> {
    // Right wherever the operation only rises or falls with each operand.
    let corners = |apply: fn(i128, i128) -> Option<i128>| {
        let values = [(left.0, right.0), (left.0, right.1), (left.1, right.0), (left.1, right.1)];
        values.into_iter().try_fold((i128::MAX, i128::MIN), |all, (a, b)| {
            apply(a, b).map(|value| hull(all, (value, value)))
        })
    };
    let (natural, is_count) = (left.0 >= 0 && right.0 >= 0, right.0 >= 0 && right.1 < 32);
    match op {
        BinaryOp::Add => corners(i128::checked_add),
        BinaryOp::Subtract => corners(i128::checked_sub),
        BinaryOp::Multiply => corners(i128::checked_mul),
        BinaryOp::Divide if right.0 > 0 => corners(i128::checked_div),
        BinaryOp::Remainder if natural => Some((0, right.1)),
        BinaryOp::ShiftLeft if is_count => corners(|value, by| Some(value << by)),
        BinaryOp::ShiftRight if is_count => corners(|value, by| Some(value >> by)),
        BinaryOp::BitAnd => [left, right].iter().filter(|side| side.0 >= 0).map(|side| (0, side.1)).min(),
        BinaryOp::BitOr | BinaryOp::BitXor if natural => {
            Some((0, (2 << left.1.max(right.1).max(1).ilog2()) - 1))
        }
        _ => None,
    }
}

fn hull(first: Range, second: Range) -> Range {
    (first.0.min(second.0), first.1.max(second.1))
}

fn fits(range: Range, ty: Type) -> bool {
    hull(range, ty.range()) == ty.range()
}
