//! Calls through pointers. The pointer is compared with each function of the file that it may well point to.
//!
//! ```text
//! y = f(x)   becomes   if (f == tanh_of) y = <its body>; else if (f == relu) y = <its body>; else unreachable
//! ```

use ir::{Assign, BinaryOp, Expr, ExprKind, Node, Origin, Place, Type};
use itertools::Itertools;
use rucc_ast::UnaryOp;
use rucc_sema::{DeclId, DeclKind, ExprId, ExprKind as C};
use rucc_types::TypeKind;

use super::Unit;
use super::calls::CallExpr;
use super::lvalue::{Lvalue, Path};
use super::translate::{Binding, Result, Translator};

/// Each gets a copy of its body.
const MAX_CANDIDATES: usize = 4;

/// What an expression of a function's type stands for.
#[derive(Clone)]
pub(super) enum Callee {
    Function(DeclId),
    /// A pointer that the nest does not change.
    Pointer(Path),
}

impl Unit<'_> {
    pub(super) fn is_function_pointer(&self, expr: ExprId) -> bool {
        let pointee = self.referent(self.tree[expr].ty);
        pointee.is_some_and(|ty| matches!(self.kind(ty), TypeKind::Function { .. }))
    }

    /// Whether the file names it other than to call it.
    fn is_used_as_value(&self, function: DeclId) -> bool {
        self.mentions.reads(function).any(|at| self.word(self.token_index(at) + 1) != b"(")
    }
}

impl Translator<'_> {
    pub(super) fn callee(&mut self, expr: ExprId) -> Option<Callee> {
        let (unit, expr) = (self.unit, self.unit.unconverted(expr));
        match unit.tree[expr].kind {
            C::Decl(decl) if unit.tree[decl].kind == DeclKind::Function => Some(Callee::Function(decl)),
            C::Unary { op: UnaryOp::Deref, operand } if unit.is_function_pointer(operand) => {
                self.callee(operand)
            }
            C::Unary { op: UnaryOp::AddrOf, operand } if unit.is_function_pointer(expr) => {
                self.callee(operand)
            }
            C::Decl(_) | C::Member { .. } | C::Subscript { .. } if !unit.is_ordered(unit.tree[expr].ty) => {
                match self.pointer_place(expr).ok()? {
                    Lvalue::Fixed(path) if !self.changes(&path) => Some(Callee::Pointer(path)),
                    Lvalue::Local(decl) => match self.bindings.get(&decl)? {
                        Binding::Function(callee) => Some(callee.clone()),
                        _ => None,
                    },
                    _ => None,
                }
            }
            _ => None,
        }
    }

    /// Like [`inline`](Self::inline), for a call that does not name its function.
    pub(super) fn inline_indirect(&mut self, call: CallExpr, result: Option<Type>) -> Result<Option<Expr>> {
        let (unit, at, refusal) = (self.unit, call.at, self.unit.refuse_call(call));
        let of = |function| CallExpr { callee: Some(function), ..call };
        let pointer = match self.callee(call.target).ok_or(refusal.clone())? {
            Callee::Function(function) => return self.inline(of(function), result.is_none()),
            Callee::Pointer(pointer) => pointer,
        };
        let fits = |&function: &DeclId| {
            unit.parameters(function).len() == call.arguments.len()
                && unit.returned_type(function).and_then(|ty| unit.arithmetic(ty)) == unit.arithmetic(call.ty)
                && unit.is_used_as_value(function)
                && unit.is_visible(function, self.last)
        };
        let candidates =
            unit.definitions_of_functions().map(|(function, _)| function).filter(fits).collect_vec();
        let result = result.map(|ty| self.nest.add_temporary("called", ty, &[], at));
        let mut rest = vec![Node::Unreachable(refusal.clone())];
        for &function in candidates.iter().rev().filter(|_| candidates.len() <= MAX_CANDIDATES) {
            // Each arm evaluates the arguments anew, so their increments cannot wait.
            let arm = |this: &mut Self| this.sequenced(|this| this.inline(of(function), result.is_none()));
            let Ok((mut then, value)) = self.tentatively(|this| this.nested(arm))? else { continue };
            then.extend(result.clone().zip(value).map(|(to, value)| Node::Assign(Assign::new(to, value))));
            let place = Place::PointsTo(Box::new(pointer.place().clone()), unit.name(function));
            let holds = Expr::new(ExprKind::Var(self.input(Origin::value(place), Type::INT)), Type::INT);
            let condition = Expr::binary(BinaryOp::Greater, holds, Expr::integer(0, Type::INT));
            rest = vec![Node::If { condition, then, otherwise: rest, at }];
        }
        if matches!(rest[..], [Node::Unreachable(_)]) {
            return Err(refusal);
        }
        self.anchor(&pointer);
        self.out.extend(rest);
        Ok(result.map(|result| self.nest.load(result)))
    }
}
