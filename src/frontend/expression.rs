//! Expressions of C to those of the IR.

use rucc_ast::{BinaryOp as Binary, UnaryOp as Unary};
use rucc_base::float::{Float, Format};
use rucc_sema::{Classify, Const, Conversion, DeclKind, ExprId, ExprKind as C, Linkage, Sign};

use super::translate::{Result, Translator};
use crate::ir::{BinaryOp, Expr, ExprKind, MathFunction, Position, Real, Reason, Type, UnaryOp};

impl Translator<'_> {
    pub(super) fn type_of(&self, expr: ExprId) -> Result<Type> {
        let ty = self.unit.tree[expr].ty;
        self.unit.arithmetic(ty).ok_or_else(|| self.unsupported_type(ty).at(self.unit.position(expr)))
    }

    /// An expression of which only its being zero or not matters.
    pub(super) fn truth(&mut self, expr: ExprId) -> Result<Expr> {
        match self.unit.tree[expr].kind {
            C::Convert { kind: Conversion::Bool, operand } => self.value(operand),
            _ => self.value(expr),
        }
    }

    pub(super) fn value(&mut self, expr: ExprId) -> Result<Expr> {
        let (tree, at) = (&self.unit.tree, self.unit.position(expr));
        let kind = match tree[expr].kind {
            C::Error => return Err(Reason::Unreadable.at(at)),
            C::Call { callee, args } => self.call(callee, &tree[args])?,
            _ => {
                let ty = self.type_of(expr)?;
                self.operation(expr, ty, at)?.cast(ty).kind
            }
        };
        let value = Expr::new(kind, self.type_of(expr)?);
        let constant = !value.ty.is_float()
            && !value.operands().is_empty()
            && value.operands().iter().all(|operand| matches!(operand.kind, ExprKind::Integer(_)));
        let folded = if constant { self.unit.integer_constant(expr) } else { None };
        Ok(folded.map_or(value.clone(), |folded| Expr::integer(folded, value.ty)))
    }

    fn operation(&mut self, expr: ExprId, ty: Type, at: Position) -> Result<Expr> {
        let tree = &self.unit.tree;
        let unary = |op, operand| Expr::new(ExprKind::Unary(op, Box::new(operand)), ty);
        let call = |function, arguments| Expr::new(ExprKind::Call(function, arguments), ty);
        let known = |function: MathFunction| function.spelling(ty).is_some();
        Ok(match tree[expr].kind {
            C::Const(id) => match tree[id] {
                Const::Int(value) if ty.bytes <= 8 || i64::try_from(value).is_ok() => {
                    Expr::integer(value, ty)
                }
                Const::Float(value) => Expr::new(ExprKind::Real(real(value, at)?), ty),
                _ => return Err(Reason::Unsupported("an unusual constant").at(at)),
            },
            C::Convert { kind: Conversion::Lvalue, operand } => self.read(operand)?,
            C::Convert { kind: Conversion::Arithmetic | Conversion::Bool, operand }
            | C::Cast(operand)
            | C::Unary { op: Unary::Plus, operand }
            | C::Expect { value: operand, .. } => self.value(operand)?,
            C::Unary { op: Unary::Minus, operand } => unary(UnaryOp::Negate, self.value(operand)?),
            C::Unary { op: Unary::BitNot, operand } => unary(UnaryOp::Complement, self.value(operand)?),
            C::Unary { op: Unary::Not, operand } => self.truth(operand)?.negated(),
            C::Binary { op, lhs, rhs } => match binary_operator(op) {
                op if op.is_logical() => Expr::binary(op, self.truth(lhs)?, self.truth(rhs)?),
                op => Expr::binary(op, self.value(lhs)?, self.value(rhs)?),
            },
            C::Cond { cond, then, otherwise } => {
                Expr::select(self.truth(cond)?, self.value(then)?.cast(ty), self.value(otherwise)?.cast(ty))
            }
            C::Abs { operand } if known(MathFunction::ABS) => {
                call(MathFunction::ABS, vec![self.value(operand)?])
            }
            C::Sign { op, lhs, rhs } if known(MathFunction::FABS) => {
                let function = if op == Sign::Clear { MathFunction::FABS } else { MathFunction::COPYSIGN };
                call(function, [lhs].into_iter().chain(rhs).map(|it| self.value(it)).collect::<Result<_>>()?)
            }
            C::Classify { op: Classify::Nan, lhs, .. } => {
                let value = self.value(lhs)?;
                Expr::binary(BinaryOp::Unequal, value.clone(), value)
            }
            C::Assign { .. }
            | C::Unary { op: Unary::PreInc | Unary::PreDec | Unary::PostInc | Unary::PostDec, .. } => {
                return Err(Reason::NestedSideEffect.at(at));
            }
            C::Comma { .. } => {
                return Err(Reason::Unsupported("the comma operator inside an expression").at(at));
            }
            C::StmtExpr(_) => return Err(Reason::Unsupported("a statement expression").at(at)),
            _ => return Err(Reason::Unsupported("a compiler built-in or extension").at(at)),
        })
    }

    fn call(&mut self, callee: ExprId, arguments: &[ExprId]) -> Result<ExprKind> {
        let (unit, at) = (self.unit, self.unit.position(callee));
        let decl = match unit.tree[unit.unconverted(callee)].kind {
            C::Decl(decl) if unit.tree[decl].kind == DeclKind::Function => decl,
            _ => return Err(Reason::Unsupported("a call through a pointer").at(at)),
        };
        let (name, declared) = (unit.name(decl), &unit.tree[decl]);
        let own_body = declared.body.map(|body| Position(unit.tree.stmt_span(body).lo));
        let from_library = declared.linkage == Linkage::External
            && declared.asm_label.is_none()
            && own_body.is_none_or(|body| unit.source.line(body).in_system_header);
        let first = arguments.first().and_then(|&first| unit.arithmetic(unit.tree[first].ty));
        let function =
            first.and_then(|first| MathFunction::find(name.trim_start_matches("__builtin_"), first));
        let function = function.filter(|_| from_library).ok_or_else(|| Reason::Call(name).at(at))?;
        Ok(ExprKind::Call(function, arguments.iter().map(|&it| self.value(it)).collect::<Result<_>>()?))
    }
}

fn real(value: Float, at: Position) -> Result<Real> {
    let (narrow, _) = value.to_format(Format::Double);
    let bits = narrow.to_bits() as u64;
    let exact = narrow.to_format(value.format()).0.to_bits() == value.to_bits();
    match f64::from_bits(bits).is_nan() {
        true if !exact || bits != f64::NAN.to_bits() => {
            Err(Reason::Unsupported("a NaN with a payload").at(at))
        }
        _ if exact => Ok(Real::Narrow(bits)),
        _ => Ok(Real::Wide(value.to_hex())),
    }
}

pub(super) fn binary_operator(op: Binary) -> BinaryOp {
    match op {
        Binary::Mul => BinaryOp::Multiply,
        Binary::Div => BinaryOp::Divide,
        Binary::Rem => BinaryOp::Remainder,
        Binary::Add => BinaryOp::Add,
        Binary::Sub => BinaryOp::Subtract,
        Binary::Shl => BinaryOp::ShiftLeft,
        Binary::Shr => BinaryOp::ShiftRight,
        Binary::Lt => BinaryOp::Less,
        Binary::Gt => BinaryOp::Greater,
        Binary::Le => BinaryOp::AtMost,
        Binary::Ge => BinaryOp::AtLeast,
        Binary::Eq => BinaryOp::Equal,
        Binary::Ne => BinaryOp::Unequal,
        Binary::BitAnd => BinaryOp::BitAnd,
        Binary::BitXor => BinaryOp::BitXor,
        Binary::BitOr => BinaryOp::BitOr,
        Binary::LogAnd => BinaryOp::And,
        Binary::LogOr => BinaryOp::Or,
    }
}
