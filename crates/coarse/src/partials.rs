//! Partial results: a scalar that some iterations can work on by themselves, to be folded in when their turn comes.
//!
//! ```text
//! n += f(i)   becomes   p = 0   at the start,   p += f(i)   in the loop, and   n += p   in the commit
//! ```

use std::cmp::Ordering;

use ir::{
    Access, Accumulation, ArrayId, Assign, BinaryOp, Expr, ExprKind, Nest, Node, Position, Type,
    change_accesses, replace_nodes, walk,
};
use itertools::Itertools;

use crate::build::{assign, long, variable, when};

#[derive(Clone, PartialEq)]
pub enum Partial {
    /// An associative operator on integers.
    Operator(BinaryOp),
    Extreme(Extreme),
    /// No iteration reads what another has left, but not all assign it.
    Latest,
}

#[derive(Clone, PartialEq)]
pub struct Extreme {
    order: Ordering,
    /// The update, as `best = f(best, new)` with a [`hole`] for the new value.
    update: Expr,
    /// Whether a NaN replaces the extreme so far, and is itself replaced.
    is_reset_by_nan: bool,
}

/// The code for the start of a transaction, and for its commit.
pub type Ends = [Vec<Node>; 2];

/// The kind of reduction that all mentions of a scalar make, if they make one.
pub fn reduction(body: &[Node], id: ArrayId, nest: &Nest) -> Option<Partial> {
    let mut body = body.to_vec();
    replace_nodes(&mut body, &mut |node| vec![as_choice(node, id, nest)]);
    let kind = |node: &Node| {
        let own = node.as_assign().filter(|own| own.target.array == id)?;
        match own.accumulation()? {
            Accumulation::Operator(op) => own.value.ty.is_index().then_some(Partial::Operator(op)),
            Accumulation::Extreme(order) => Some(Partial::Extreme(extreme(own, order)?.0)),
            Accumulation::Latest => None,
        }
    };
    mentions(&body, id).map(kind).all_equal_value().ok()?
}

pub fn mentions(body: &[Node], id: ArrayId) -> impl Iterator<Item = &Node> {
    walk(body).filter(move |node| node.accesses().any(|access| access.array == id))
}

/// `if (x > m) m = x` as `m = x > m ? x : m`.
fn as_choice(node: Node, id: ArrayId, nest: &Nest) -> Node {
    if let Node::If { condition, then, otherwise, .. } = &node
        && let ([Node::Assign(own)], []) = (&then[..], &otherwise[..])
        && own.target.array == id
        && condition.improves(&own.value, &own.target).is_some()
    {
        let value = Expr::select(condition.clone(), own.value.clone(), nest.load(own.target.clone()));
        return Node::Assign(Assign { value, ..own.clone() });
    }
    node
}

fn hole(ty: Type) -> Expr {
    Expr::new(ExprKind::Index(0.into()), ty)
}

/// With the value that is offered.
fn extreme(own: &Assign, order: Ordering) -> Option<(Extreme, Expr)> {
    let (is_best, ty) = (|side: &Expr| side.as_load() == Some(&own.target), own.value.ty);
    let sides = match &own.value.kind {
        ExprKind::Select(parts) => &parts[1..],
        ExprKind::Call(_, arguments) => &arguments[..],
        _ => return None,
    };
    let new = sides.iter().filter(|side| !is_best(side)).exactly_one().ok()?;
    let is_reset_by_nan = ty.is_float() && own.value.as_branch().is_some() && is_best(&sides[0]);
    let mut update = own.value.clone();
    fn open(part: &mut Expr, new: &Expr) {
        match part == new {
            true => *part = hole(new.ty),
            false => part.operands_mut().iter_mut().for_each(|operand| open(operand, new)),
        }
    }
    open(&mut update, new);
    let is_closed = update.loads().all(|load| *load == own.target) && update.vars().is_empty();
    (is_closed && ty.bytes <= 8).then(|| (Extreme { order, update, is_reset_by_nan }, new.clone()))
}

/// `left op right` on integers, so that it wraps.
pub fn combined(op: BinaryOp, left: Expr, right: Expr) -> Expr {
    let (ty, wide) = (left.ty, Type::unsigned(left.ty.promoted().bytes));
    Expr::binary(op, left.cast(wide), right.cast(wide)).cast(ty)
}

/// What a statement folds into its target.
pub fn term(own: &Assign, op: BinaryOp) -> Expr {
    let mut term = own.value.clone();
    term.replace(&|part| (part.as_load() == Some(&own.target)).then(|| identity(op, part.ty)));
    term
}

fn identity(op: BinaryOp, ty: Type) -> Expr {
    match op {
        BinaryOp::Multiply => Expr::number(1, ty),
        BinaryOp::BitAnd => Expr::number(-1, ty),
        _ => Expr::number(0, ty),
    }
}

impl Partial {
    /// Has the body work on a private copy of the scalar.
    pub fn apply(&self, id: ArrayId, body: &mut Vec<Node>, nest: &mut Nest) -> Ends {
        let (whole, ty) = (Access::scalar(id, Position::default()), nest.arrays[id].element);
        let part = nest.add_temporary(format!("{}_part", nest.arrays[id].name), ty, &[], whole.at);
        let [total, own] = [&whole, &part].map(|cell| nest.load(cell.clone()));
        let update = |body: &mut Vec<Node>, change: &dyn Fn(&Assign) -> Vec<Node>| {
            replace_nodes(body, &mut |node| match &node {
                Node::Assign(own) if own.target == whole => change(own),
                _ => vec![node],
            });
        };
        match self {
            Self::Operator(op) => {
                update(body, &|old| vec![assign(&part, combined(*op, own.clone(), term(old, *op)))]);
                [vec![assign(&part, identity(*op, ty))], vec![assign(&whole, combined(*op, total, own))]]
            }
            Self::Latest => {
                let seen = variable(nest, "seen");
                update(body, &|old| vec![Node::Assign(old.clone()), assign(&seen, long(1))]);
                change_accesses(body, |access| access.redirect(&whole, &part));
                [vec![assign(&seen, long(0))], vec![when(nest.load(seen), vec![assign(&whole, own)])]]
            }
            Self::Extreme(kind) => {
                replace_nodes(body, &mut |node| vec![as_choice(node, id, nest)]);
                let new = nest.add_temporary("offered", ty, &[], whole.at);
                let flags = ["has_number", "has_nan"].map(|name| variable(nest, name));
                let offered = nest.load(new.clone());
                let note = |(flag, op): (&Access, BinaryOp)| {
                    let test = Expr::binary(op, offered.clone(), offered.clone()).cast(Type::LONG);
                    assign(flag, Expr::binary(BinaryOp::BitOr, nest.load(flag.clone()), test))
                };
                let used = usize::from(ty.is_float()) + usize::from(kind.is_reset_by_nan);
                let notes = flags.iter().zip([BinaryOp::Equal, BinaryOp::Unequal]).take(used).map(note);
                let rest = notes.chain([assign(&part, kind.with(&whole, &own, &offered))]).collect_vec();
                update(body, &|old| {
                    let (_, value) = extreme(old, kind.order).expect("all updates are alike");
                    [vec![assign(&new, value)], rest.clone()].concat()
                });
                let start =
                    flags.iter().map(|flag| assign(flag, long(0))).chain([assign(&part, kind.worst(ty))]);
                let mut fold = vec![assign(&whole, kind.with(&whole, &total, &own))];
                if let [has_number, has_nan @ ..] = &flags[..used] {
                    fold = vec![when(nest.load(has_number.clone()), fold)];
                    let reset =
                        |flag: &Access| when(nest.load(flag.clone()), vec![assign(&whole, own.clone())]);
                    fold.extend(has_nan.iter().map(reset));
                }
                [start.collect(), fold]
            }
        }
    }
}

impl Extreme {
    fn with(&self, whole: &Access, best: &Expr, new: &Expr) -> Expr {
        let mut value = self.update.clone();
        value.replace(&|part| match &part.kind {
            ExprKind::Load(load) if load == whole => Some(best.clone()),
            _ => (*part == hole(new.ty)).then(|| new.clone()),
        });
        value
    }

    fn worst(&self, ty: Type) -> Expr {
        match (ty.is_float(), self.order) {
            (true, Ordering::Less) => Expr::real(f64::INFINITY, ty),
            (true, _) => Expr::real(f64::NEG_INFINITY, ty),
            (false, Ordering::Less) => Expr::integer(ty.range().1, ty),
            (false, _) => Expr::integer(ty.range().0, ty),
        }
    }
}
