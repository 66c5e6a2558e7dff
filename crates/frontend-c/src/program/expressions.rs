//! Expressions, with every lvalue as an address in bytes.

use frontend::program::{Callee, Expr, Qualifier, Reference, Scalar, VariableId};
use ir::{BinaryOp, Position};
use rucc_ast::UnaryOp;
use rucc_sema::{Category, Conversion, DeclKind, ExprId, ExprKind as C};
use rucc_types::{ArrayLen, TypeId, TypeKind};

use super::Lowering;
use crate::Unit;
use crate::expression::binary_operator;
use crate::mentions::increment;

impl Unit<'_> {
    /// To an object of a type, through a pointer.
    pub(super) fn reference_to(&self, address: Expr, ty: TypeId, at: Position) -> Reference {
        let qualifier = match self.kind(ty) {
            TypeKind::Atomic(_) => Qualifier::Atomic,
            _ if self.is_ordered(ty) => Qualifier::Volatile,
            _ => Qualifier::Plain,
        };
        let (bytes, scalar) = (self.size_of(ty).unwrap_or(0), self.scalar(ty));
        Reference { address: Box::new(address), variable: None, bytes, scalar, qualifier, at }
    }
}

impl Lowering<'_> {
    pub(super) fn value(&mut self, expr: ExprId) -> Expr {
        let (unit, node) = (self.unit, self.unit.tree[expr]);
        let is_real = |part: ExprId| matches!(unit.scalar(unit.tree[part].ty), None | Some(Scalar::Real));
        match node.kind {
            C::Const(_) => {
                let value = unit.integer_constant(expr).filter(|_| !is_real(expr));
                value.and_then(|value| value.try_into().ok()).map_or(Expr::Opaque(vec![]), Expr::Integer)
            }
            C::Convert { kind: Conversion::Lvalue, operand } => Expr::Load(self.reference(operand)),
            C::Convert { kind: Conversion::ArrayDecay, operand }
            | C::Unary { op: UnaryOp::AddrOf, operand } => {
                let (address, variable) = self.address(operand);
                if let Some(variable) = variable {
                    self.program.variables[variable].is_addressed = true;
                }
                address
            }
            C::Convert { operand, .. } | C::Cast(operand) => self.conversion(operand, node.ty),
            C::Unary { op, operand } => match (op, increment(op)) {
                (_, Some(amount)) => Expr::Update {
                    target: self.reference(operand),
                    op: BinaryOp::Add,
                    operand: Box::new(self.scaled(Expr::Integer(amount), operand)),
                    gives_old: matches!(op, UnaryOp::PostInc | UnaryOp::PostDec),
                },
                (UnaryOp::Plus, _) => self.value(operand),
                (UnaryOp::Minus, _) if !is_real(operand) => {
                    Expr::binary(BinaryOp::Subtract, Expr::Integer(0), self.value(operand))
                }
                (UnaryOp::Not, _) => Expr::binary(BinaryOp::Equal, self.value(operand), Expr::Integer(0)),
                _ => self.opaque([operand]),
            },
            C::Binary { op, lhs, rhs } => {
                match (binary_operator(op), [lhs, rhs].map(|side| unit.is_pointer(side))) {
                    (op, _) if !op.is_logical() && (is_real(lhs) || is_real(rhs)) => {
                        let value = self.opaque([lhs, rhs]);
                        if op.is_comparison() { Expr::binary(op, value, Expr::Integer(0)) } else { value }
                    }
                    (BinaryOp::Subtract, [true, true]) => {
                        let bytes = Expr::binary(BinaryOp::Subtract, self.value(lhs), self.value(rhs));
                        Expr::binary(BinaryOp::Divide, bytes, self.scaled(Expr::Integer(1), lhs))
                    }
                    (op @ (BinaryOp::Add | BinaryOp::Subtract), _) => {
                        let [left, right] = [lhs, rhs].map(|side| self.value(side));
                        Expr::binary(op, self.scaled(left, rhs), self.scaled(right, lhs))
                    }
                    (op, _) => Expr::binary(op, self.value(lhs), self.value(rhs)),
                }
            }
            C::Assign { op: None, lhs, rhs, .. } => {
                Expr::Store(self.reference(lhs), Box::new(self.value(rhs)))
            }
            C::Assign { op: Some(op), lhs, rhs, .. } => {
                let (target, operand) = (self.reference(lhs), self.value(rhs));
                Expr::Update {
                    target,
                    op: binary_operator(op),
                    operand: Box::new(self.scaled(operand, lhs)),
                    gives_old: false,
                }
            }
            // In GNU's `a ?: b` the test is also the first choice.
            C::Cond { cond, then, otherwise } if unit.unconverted(cond) == unit.unconverted(then) => {
                self.opaque([cond, otherwise])
            }
            C::Cond { cond, then, otherwise } => {
                Expr::Select(Box::new([cond, then, otherwise].map(|part| self.value(part))))
            }
            C::Comma { lhs, rhs } => Expr::Sequence(vec![self.value(lhs), self.value(rhs)]),
            C::StmtExpr(stmt) => Expr::Statement(Box::new(self.bare_statement(stmt))),
            C::Call { .. } => self.call(expr),
            C::Atomic { args, .. } => self.atomic_builtin(&unit.tree[args]),
            C::Expect { value, .. } => self.value(value),
            C::Alloca { size } => Expr::Call {
                callee: Callee::Allocate,
                arguments: vec![self.value(size)],
                result: Some(Scalar::Pointer),
            },
            C::Abs { operand } | C::ByteSwap { operand } | C::BitCount { operand, .. } => {
                self.opaque([operand])
            }
            C::Classify { lhs, rhs, .. } | C::Sign { lhs, rhs, .. } => {
                self.opaque([lhs].into_iter().chain(rhs))
            }
            C::Str(_) | C::Decl(_) => Expr::Opaque(vec![]),
            _ => Expr::Call { callee: Callee::Library, arguments: vec![], result: unit.scalar(node.ty) },
        }
    }

    pub(super) fn opaque(&mut self, operands: impl IntoIterator<Item = ExprId>) -> Expr {
        Expr::Opaque(operands.into_iter().map(|operand| self.value(operand)).collect())
    }

    /// Integers of at least the width of an `int` are taken not to wrap.
    fn conversion(&mut self, operand: ExprId, to: TypeId) -> Expr {
        let (unit, from, value) = (self.unit, self.unit.tree[operand].ty, self.value(operand));
        let [old, new] = [from, to].map(|ty| unit.size_of(ty).unwrap_or(0));
        match (unit.kind(to), &value) {
            (TypeKind::Void, _) | (_, Expr::Integer(0 | 1)) => value,
            (TypeKind::Bool, _) => Expr::binary(BinaryOp::Unequal, value, Expr::Integer(0)),
            _ if unit.scalar(from) == unit.scalar(to) && new >= old.min(4) => value,
            _ => Expr::Opaque(vec![value]),
        }
    }

    /// `count` in bytes, if it is to be added to a pointer.
    fn scaled(&mut self, count: Expr, other: ExprId) -> Expr {
        match self.unit.referent(self.unit.tree[other].ty) {
            Some(element) => Expr::binary(BinaryOp::Multiply, count, self.size(element)),
            None => count,
        }
    }

    fn size(&mut self, ty: TypeId) -> Expr {
        let (length, element) = match self.unit.kind(ty) {
            TypeKind::Array { elem, len: ArrayLen::Fixed(length) } => (Expr::Integer(length as i64), elem),
            TypeKind::Array { elem, len: ArrayLen::Variable(id) } => {
                (Expr::Length(Box::new(self.value(self.unit.tree.vla_size(id)))), elem)
            }
            TypeKind::Void => return Expr::Integer(1),
            _ => return self.unit.size_of(ty).map_or(Expr::Opaque(vec![]), Expr::Integer),
        };
        Expr::binary(BinaryOp::Multiply, length, self.size(element))
    }

    fn reference(&mut self, lvalue: ExprId) -> Reference {
        let (unit, (address, variable)) = (self.unit, self.address(lvalue));
        let whole =
            Reference { variable, ..unit.reference_to(address, unit.tree[lvalue].ty, unit.position(lvalue)) };
        match unit.tree[lvalue].category {
            Category::Bitfield => Reference { bytes: 0, scalar: None, ..whole },
            _ => whole,
        }
    }

    /// Also the variable that holds the lvalue, unless a pointer leads to it.
    fn address(&mut self, lvalue: ExprId) -> (Expr, Option<VariableId>) {
        let unit = self.unit;
        let ((start, variable), offset) = match unit.tree[lvalue].kind {
            C::Decl(decl) if unit.tree[decl].kind == DeclKind::Object => {
                let variable = self.variable(decl);
                return (Expr::Address(variable), Some(variable));
            }
            C::Unary { op: UnaryOp::Deref, operand } => return self.target(operand),
            C::Subscript { base, index } => {
                let count = match unit.dimensions(unit.tree[unit.unconverted(base)].ty).0.first() {
                    // A shorter one may stand for a flexible member.
                    Some(&Some(length @ 2..)) => Expr::Subscript(Box::new(self.value(index)), length),
                    _ => self.value(index),
                };
                (self.target(base), self.scaled(count, base))
            }
            C::Member { base, field } => {
                let offset = match unit.kind(unit.tree[base].ty) {
                    TypeKind::Record(id) => {
                        Expr::Integer(unit.types.record_info(id).fields[field as usize].offset as i64)
                    }
                    _ => Expr::Opaque(vec![]),
                };
                (self.address(base), offset)
            }
            C::Call { .. } => return (self.opaque([lvalue]), None),
            _ => return (Expr::Opaque(vec![]), None),
        };
        (Expr::binary(BinaryOp::Add, start, offset), variable)
    }

    /// What a pointer leads to. An array that decays only to be subscripted does not escape.
    fn target(&mut self, pointer: ExprId) -> (Expr, Option<VariableId>) {
        match self.unit.tree[pointer].kind {
            C::Convert { kind: Conversion::ArrayDecay, operand } => self.address(operand),
            _ => (self.value(pointer), None),
        }
    }
}
