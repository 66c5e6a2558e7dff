//! Conditions in vector code: masks, and the choice between two values.

use ir::{self, Affine, BinaryOp, Condition, ExprKind, Reference, Type, UnaryOp};
use machine::InstructionSet;

use super::emitter::Emitter;
use super::frame::Frame;
use super::vector::Vectorizer;
use crate::c::{Expr, Stmt};

/// A variable with -1 in the lanes where something holds, and 0 in the others.
#[derive(Clone)]
pub struct Mask {
    variable: Expr,
    element: Type,
}

impl Mask {
    pub fn lane(&self, lane: i64) -> Expr {
        self.variable.clone().index(Expr::number(lane))
    }
}

/// Beyond this, a 32-bit lane could not hold the distance from the first lane to the last.
const MAX_SLOPE: i64 = 1 << 20;

impl Emitter<'_> {
    /// The mask of each test in each vector of a frame without rows, after the statements that make them.
    pub fn masks(
        &mut self,
        tests: &[ir::Expr],
        certain: &[Reference],
        frame: &Frame,
    ) -> (Vec<Stmt>, Vec<Mask>) {
        let (mut out, mut masks) = (Vec::new(), Vec::new());
        for instance in &frame.instances()[0] {
            let lanes = instance.frame.lanes.expect("the frame has lanes");
            let mut this = Vectorizer { certain, ..Vectorizer::new(self, lanes, &instance.frame) };
            for mut test in tests.iter().cloned() {
                test.substitute(&instance.shift());
                masks.push(this.truth(&test, None));
            }
            out.extend(this.out);
        }
        (out, masks)
    }

    /// With `|` whether any lane of the masks is set, and with `&` whether all are.
    pub fn across(&mut self, op: BinaryOp, masks: &[Mask], frame: &Frame, out: &mut Vec<Stmt>) -> Expr {
        let mut this = Vectorizer::new(self, frame.lanes.expect("the frame has lanes"), frame);
        let whole = masks[1..].iter().fold(masks[0].clone(), |all, mask| this.combine(op, &all, mask));
        out.append(&mut this.out);
        this.operation(whole.element, if op == BinaryOp::BitOr { "any" } else { "all" }, [whole.variable])
    }
}

impl Vectorizer<'_, '_> {
    fn mask(&mut self, value: Expr, like: Type) -> Mask {
        let element = Type::signed(like.bytes);
        Mask { variable: self.named(value, element, "mask"), element }
    }

    /// The mask with lanes of the size of `ty`.
    pub fn mask_for(&mut self, mask: &Mask, ty: Type) -> Expr {
        self.convert(mask.variable.clone(), mask.element, Type::signed(ty.bytes))
    }

    pub fn any(&mut self, mask: &Mask) -> Expr {
        self.operation(mask.element, "any", [mask.variable.clone()])
    }

    pub fn count(&mut self, mask: &Mask) -> Expr {
        self.operation(mask.element, "count", [mask.variable.clone()])
    }

    fn combine(&mut self, op: BinaryOp, first: &Mask, second: &Mask) -> Mask {
        let second = self.mask_for(second, first.element);
        self.mask(first.variable.clone().binary(op, second), first.element)
    }

    fn restrict(&mut self, mask: Mask, within: Option<&Mask>) -> Mask {
        within.map_or(mask.clone(), |within| self.combine(BinaryOp::BitAnd, &mask, within))
    }

    fn complement(&mut self, mask: &Mask, within: Option<&Mask>) -> Mask {
        let others = self.mask(mask.variable.clone().prefixed("~"), mask.element);
        self.restrict(others, within)
    }

    /// The lanes of `within` in which `expr` is not zero.
    pub fn truth(&mut self, expr: &ir::Expr, within: Option<&Mask>) -> Mask {
        let found = match &expr.kind {
            _ if !self.varies(expr) => {
                let holds = self.uniform(expr, within);
                self.everywhere_if(holds)
            }
            ExprKind::Test(condition) => self.test(condition),
            ExprKind::Unary(UnaryOp::Not, operand) => {
                let fails = self.truth(operand, within);
                return self.complement(&fails, within);
            }
            ExprKind::Binary(BinaryOp::And, sides) => {
                let first = self.truth(&sides[0], within);
                return self.truth(&sides[1], Some(&first));
            }
            ExprKind::Binary(BinaryOp::Or, sides) => {
                let first = self.truth(&sides[0], within);
                let undecided = self.complement(&first, within);
                let second = self.truth(&sides[1], Some(&undecided));
                return self.combine(BinaryOp::BitOr, &first, &second);
            }
            ExprKind::Binary(op, sides) if op.is_comparison() => {
                let [left, right] = sides.each_ref().map(|side| self.compared(side, within));
                self.comparison(left, *op, right, sides[0].ty)
            }
            _ => {
                let (value, zero) =
                    (self.compared(expr, within), self.operation(expr.ty, "splat", [Expr::number(0)]));
                self.comparison(value, BinaryOp::Unequal, zero, expr.ty)
            }
        };
        self.restrict(found, within)
    }

    fn everywhere_if(&mut self, holds: Expr) -> Mask {
        let all = self.operation(
            self.lane_type(),
            "splat",
            [Expr::select(holds, Expr::number(-1), Expr::number(0))],
        );
        self.mask(all, self.lane_type())
    }

    fn comparison(&mut self, left: Expr, op: BinaryOp, right: Expr, ty: Type) -> Mask {
        let mut result = left.binary(op, right).cast(self.type_name(Type::signed(ty.bytes)));
        let is_sse2 = self.emitter.settings.cpu.instructions == InstructionSet::Sse2;
        if is_sse2 && ty.bytes == 8 && self.lanes.width == 2 {
            result = self.operation(Type::signed(ty.bytes), "opaque", [result]);
        }
        self.mask(result, ty)
    }

    /// One side of a comparison. The arms often use it, or what it loads, again.
    fn compared(&mut self, expr: &ir::Expr, within: Option<&Mask>) -> Expr {
        if within.is_some() {
            return self.operand(expr, within);
        }
        self.remember_loads(expr);
        self.remember(expr)
    }

    fn remember_loads(&mut self, expr: &ir::Expr) {
        match &expr.kind {
            ExprKind::Load(_) => drop(self.remember(expr)),
            ExprKind::Select(_) => {}
            ExprKind::Binary(op, _) if op.is_logical() => {}
            _ if self.varies(expr) => expr.operands().iter().for_each(|operand| self.remember_loads(operand)),
            _ => {}
        }
    }

    fn remember(&mut self, expr: &ir::Expr) -> Expr {
        let value = self.value(expr, None);
        let variable = self.named(value, expr.ty, "value");
        self.known.insert(expr.clone(), variable.clone());
        variable
    }

    fn test(&mut self, condition: &Condition) -> Mask {
        let (op, parts) = match condition {
            Condition::NonNegative(value) => return self.sign_test(value, BinaryOp::AtLeast, condition),
            Condition::Zero(value) => return self.sign_test(value, BinaryOp::Equal, condition),
            Condition::All(parts) => (BinaryOp::BitAnd, parts),
            Condition::Any(parts) => (BinaryOp::BitOr, parts),
        };
        let masks: Vec<_> = parts.iter().map(|part| self.test(part)).collect();
        masks
            .into_iter()
            .reduce(|all, part| self.combine(op, &all, &part))
            .expect("a condition that varies has parts")
    }

    fn sign_test(&mut self, value: &Affine, op: BinaryOp, whole: &Condition) -> Mask {
        let slope = value.slope(self.lanes.counter).map(|slope| slope * self.lanes.step);
        let Some(slope) = slope.filter(|slope| slope.abs() <= MAX_SLOPE) else {
            let whole = ir::Expr::test(whole.clone());
            let lanes = self.by_lane(Type::INT, None, |this, lane| this.in_lane(&whole, lane).prefixed("-"));
            return self.mask(lanes, Type::INT);
        };
        // A mask as wide as the lanes need not be converted, but SSE2 compares no 64-bit integers.
        let is_wide =
            self.lane_type().bytes == 8 && self.emitter.settings.cpu.instructions != InstructionSet::Sse2;
        let (ty, first) = if is_wide {
            (self.lane_type(), value.clone())
        } else {
            // Clamping the first lane's value changes no lane's sign.
            let far = MAX_SLOPE << 8;
            (Type::INT, Affine::greatest([Affine::least([value.clone(), far.into()]), (-far).into()]))
        };
        let first = self.emitter.affine(&first).cast(ty.name);
        let offsets = self.lane_numbers(ty).binary(BinaryOp::Multiply, Expr::number(slope));
        let values = self.operation(ty, "splat", [first]).binary(BinaryOp::Add, offsets);
        self.comparison(values, op, Expr::number(0), ty)
    }

    pub fn select(&mut self, [condition, then, otherwise]: &[ir::Expr; 3], within: Option<&Mask>) -> Expr {
        if let Some(extreme) = self.extreme(condition, [then, otherwise], within) {
            return extreme;
        }
        let taken = self.truth(condition, within);
        let first = self.value(then, Some(&taken));
        let needs_mask = !self.known.contains_key(otherwise) && !otherwise.operands().is_empty();
        let others = needs_mask.then(|| self.complement(&taken, within));
        let second = self.value(otherwise, others.as_ref());
        let taken = self.mask_for(&taken, then.ty);
        self.operation(then.ty, "select", [taken, first, second])
    }

    /// A choice between the two values that its condition compares, if one instruction makes it.
    fn extreme(&mut self, condition: &ir::Expr, arms: [&ir::Expr; 2], within: Option<&Mask>) -> Option<Expr> {
        let ExprKind::Binary(op, sides) = &condition.kind else { return None };
        let ty = arms[0].ty;
        // Of equal floating-point values the sign may differ, and with a NaN a comparison fails both ways.
        let keeps_greater = match op {
            BinaryOp::Greater => true,
            BinaryOp::Less => false,
            BinaryOp::AtLeast | BinaryOp::AtMost if !ty.is_float() => *op == BinaryOp::AtLeast,
            _ => return None,
        };
        let swapped = [false, true]
            .into_iter()
            .find(|&swapped| arms == [&sides[usize::from(swapped)], &sides[usize::from(!swapped)]])?;
        self.emitter.settings.cpu.has_extremes(ty, self.lanes.width).then(|| {
            let values = arms.map(|arm| self.operand(arm, within));
            self.operation(ty, if keeps_greater != swapped { "greater" } else { "lesser" }, values)
        })
    }
}
