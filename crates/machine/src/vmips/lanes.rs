//! Which of C's operations the machine has in its vectors.
//!
//! The vector units compute only on reals. But the bits of a small integer are also those of a subnormal double,
//! on which sums and products are exact. So lanes can work out offsets, and hold an `int`.

use ir::{
    Access, Accumulation, Affine, ArrayId, Assign, Atom, BinaryOp, Class, Expr, ExprKind, MathFunction, Nest,
    Type, UnaryOp, VarId,
};

use super::repertoire::expanded;

/// Whether the statements do no more to a cell than add one under a guard, for which the mask's ones can be counted.
pub fn is_counter(cell: &Access, body: &[&Assign]) -> bool {
    body.iter().filter(|assign| assign.target == *cell).all(|assign| assign.counts())
}

/// The term that is added to an integer or taken from it, if 32 bits hold that term.
pub fn summand(Assign { target, value, .. }: &Assign) -> Option<(BinaryOp, &Expr)> {
    let ExprKind::Binary(op @ (BinaryOp::Add | BinaryOp::Subtract), sides) = &bare(value, value.ty).kind
    else {
        return None;
    };
    let term = match sides.each_ref().map(|side| bare(side, value.ty)) {
        [total, term] if total.as_load() == Some(target) => term,
        [term, total] if total.as_load() == Some(target) && *op == BinaryOp::Add => term,
        _ => return None,
    };
    let is_small = term.ty.bytes <= 4 || term.as_integer().is_some_and(|value| i32::try_from(value).is_ok());
    (value.ty.is_index() && value.ty.bytes >= 4 && term.ty.is_index() && is_small).then_some((*op, term))
}

/// Without the conversions of integers that change none of the bits which `kept` has room for.
fn bare(expr: &Expr, kept: Type) -> &Expr {
    match &expr.kind {
        ExprKind::Cast(from) if expr.ty.is_index() && from.ty.is_index() && expr.ty.bytes >= kept.bytes => {
            bare(from, kept)
        }
        _ => expr,
    }
}

/// The iterations of one loop, side by side in vectors.
pub struct Lanes<'a> {
    pub nest: &'a Nest,
    /// The counters that differ from lane to lane.
    pub moving: Vec<VarId>,
    /// One that rises by one, if there is such a one.
    pub rising: Option<VarId>,
    /// The variables of which each lane has its own.
    pub own: Vec<ArrayId>,
    /// The cells that may be updated in any order.
    pub totals: Vec<Access>,
}

/// An error says what stands in the way.
type Fit = Result<(), String>;

fn require(holds: bool, obstacle: &str) -> Fit {
    if holds { Ok(()) } else { Err(obstacle.into()) }
}

/// What an integer is wanted for.
#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Value,
    /// It is then known to be small, whatever its type.
    Subscript,
}

impl<'a> Lanes<'a> {
    /// For statements of a canonical nest. `reductions` has the cells of those that may go in any order.
    pub fn before_lowering<'b>(
        nest: &'a Nest,
        moving: Vec<VarId>,
        rising: Option<VarId>,
        reductions: impl Iterator<Item = &'b [Access]>,
    ) -> Self {
        let is_own =
            |array: &ArrayId| moving.iter().any(|&counter| nest.arrays[*array].is_private_to(counter));
        let cells = reductions.filter(|cells| cells.len() == 1).flatten();
        let totals =
            cells.filter(|cell| !moving.iter().any(|&counter| cell.mentions(counter))).cloned().collect();
        Self { nest, own: nest.arrays.ids().filter(is_own).collect(), totals, moving, rising }
    }

    pub fn varies(&self, expr: &Expr) -> bool {
        self.moving.iter().any(|&counter| expr.mentions(counter))
            || expr.loads().any(|load| self.is_in_register(load))
    }

    pub fn moves(&self, access: &Access) -> bool {
        access.subscripts.iter().any(|index| self.varies(index))
    }

    fn is_in_register(&self, access: &Access) -> bool {
        self.own.contains(&access.array) || self.totals.contains(access)
    }

    /// Whether vectors can run one of the statements of a `body`.
    pub fn statement(&self, assign: &Assign, body: &[&Assign]) -> Fit {
        let Assign { guard, target, value, .. } = assign;
        let name = &self.nest.arrays[target.array].name;
        assign
            .inputs()
            .try_for_each(|input| input.check_size_spelled_out(&expanded))
            .map_err(|why| why.to_string())?;
        guard.iter().try_for_each(|test| self.test(test))?;
        let is_conditional =
            guard.is_some() || value.parts().any(|part| matches!(part.kind, ExprKind::Select(_)));
        let may_trap = |part: &Expr| {
            matches!(&part.kind, ExprKind::Binary(BinaryOp::Divide | BinaryOp::Remainder, sides)
                if !part.ty.is_float() && sides[1].as_integer().is_none_or(|divisor| divisor == 0))
        };
        require(
            !is_conditional || !assign.inputs().flat_map(Expr::parts).any(may_trap),
            "a mask cannot skip an integer division",
        )?;
        let in_order = format!("`{name}` takes its values one after the other");
        if self.totals.contains(target) {
            let is_watched = body
                .iter()
                .any(|assign| assign.target != *target && assign.loads().any(|load| load == target));
            require(!is_watched && assign.accumulation() != Some(Accumulation::Latest), &in_order)?;
            match (summand(assign), assign.accumulation()) {
                _ if is_counter(target, body) => return Ok(()),
                (Some((_, term)), _) => return self.value(term),
                (_, Some(Accumulation::Extreme(_))) => {}
                _ => require(
                    value.ty.is_float(),
                    "vectors can only add up integers of 32 bits, one term at a time",
                )?,
            }
        } else if !self.own.contains(&target.array) {
            let is_running =
                self.rising.is_some_and(|counter| assign.increment(&target.moved(counter, -1)).is_some());
            require(self.moves(target) && !is_running, &in_order)?;
        }
        self.value(&self.nest.load(target.clone()))?;
        self.value(value)
    }

    /// How many of the statements add to partial sums of integers. Those are exact only for so many terms.
    pub fn integer_sums(&self, body: &[&Assign]) -> usize {
        let has_parts = |cell| self.totals.contains(cell) && !is_counter(cell, body);
        body.iter().filter(|assign| has_parts(&assign.target) && summand(assign).is_some()).count()
    }

    pub fn test(&self, test: &Expr) -> Fit {
        match &test.kind {
            _ if !self.varies(test) => Ok(()),
            ExprKind::Test(condition) => {
                condition.values().into_iter().try_for_each(|value| self.affine(value))
            }
            ExprKind::Unary(UnaryOp::Not, _) => self.test(&test.operands()[0]),
            ExprKind::Binary(op, sides) if op.is_logical() => {
                sides.iter().try_for_each(|side| self.test(side))
            }
            ExprKind::Binary(op, sides) if op.is_comparison() => {
                sides.iter().try_for_each(|side| self.value(side))
            }
            _ => self.value(test),
        }
    }

    fn affine(&self, value: &Affine) -> Fit {
        value.terms().try_for_each(|(atom, _)| match atom {
            Atom::Var(_) => Ok(()),
            Atom::Floor(dividend, _) => self.affine(dividend),
            _ => require(
                !self.varies(&Expr::index(atom.clone())),
                "vectors have no minimum or maximum of counters",
            ),
        })
    }

    fn load(&self, access: &Access) -> Fit {
        let array = &self.nest.arrays[access.array];
        if self.is_in_register(access) {
            let is_array = self.own.contains(&access.array) && !array.extents.is_empty();
            return require(!is_array, &format!("each lane would need its own array `{}`", array.name));
        }
        match access
            .lookup()
            .filter(|index| self.nest.arrays[index.array].element.bytes == 8 && !self.is_in_register(index))
        {
            Some(index) => self.load(index),
            None => access.subscripts.iter().try_for_each(|index| self.integer(index, Purpose::Subscript)),
        }
    }

    fn value(&self, expr: &Expr) -> Fit {
        if !expr.ty.is_float() {
            return self.integer(expr, Purpose::Value);
        }
        match &expr.kind {
            _ if !self.varies(expr) => Ok(()),
            ExprKind::Load(access) => self.load(access),
            ExprKind::Select(parts) => {
                self.test(&parts[0]).and(self.value(&parts[1])).and(self.value(&parts[2]))
            }
            ExprKind::Cast(from) if from.ty.is_float() && from.ty.bytes == expr.ty.bytes => self.value(from),
            ExprKind::Cast(from) if from.ty.is_float() || expr.ty.bytes != 8 => {
                Err(format!("no vector instruction converts `{}` to `{}`", from.ty.name, expr.ty.name))
            }
            ExprKind::Call(function, _) if *function != MathFunction::FABS => {
                let simpler = expanded(expr).filter(|simpler| self.value(simpler).is_ok());
                require(simpler.is_some(), &format!("there is no vector instruction for `{}`", function.name))
            }
            _ => expr.operands().iter().try_for_each(|operand| self.value(operand)),
        }
    }

    fn integer(&self, expr: &Expr, purpose: Purpose) -> Fit {
        let (ty, operands) =
            (expr.ty, || expr.operands().iter().try_for_each(|operand| self.integer(operand, purpose)));
        let unheld = format!("no vector holds `{}`", ty.name);
        let is_exact =
            ty.class == Class::Signed && ty.bytes == 4 && !self.nest.semantics.signed_overflow_wraps
                || ty.bytes == 8 && purpose == Purpose::Subscript;
        match &expr.kind {
            ExprKind::Index(value) => self.affine(value),
            ExprKind::Integer(value) => require(value.abs() < 1 << 50, &unheld),
            ExprKind::Cast(from) if expr.widened_from() != expr => self.integer(from, purpose),
            _ if !self.varies(expr) => require(ty.bytes < 8 || purpose == Purpose::Subscript, &unheld),
            ExprKind::Load(access) => require(ty.bytes == 4, &unheld).and(self.load(access)),
            ExprKind::Test(_) | ExprKind::Unary(UnaryOp::Not, _) => self.test(expr),
            ExprKind::Binary(op, _) if op.is_test() => self.test(expr),
            ExprKind::Select(parts) => self
                .test(&parts[0])
                .and(self.integer(&parts[1], purpose))
                .and(self.integer(&parts[2], purpose)),
            ExprKind::Cast(from) if is_exact && ty.bytes == 8 && !from.ty.is_float() => operands(),
            ExprKind::Cast(from) => {
                Err(format!("no vector instruction converts `{}` to `{}`", from.ty.name, ty.name))
            }
            ExprKind::Unary(UnaryOp::Negate, _)
            | ExprKind::Binary(BinaryOp::Add | BinaryOp::Subtract | BinaryOp::Multiply, _) => {
                require(is_exact, &format!("vectors have no arithmetic in `{}`", ty.name))
                    .and_then(|()| operands())
            }
            ExprKind::Call(MathFunction::ABS, _) if is_exact => operands(),
            ExprKind::Binary(op, _) => Err(format!("vectors have no `{}` of integers", op.syntax().0)),
            _ => Err("vectors have no such operation on integers".into()),
        }
    }
}
