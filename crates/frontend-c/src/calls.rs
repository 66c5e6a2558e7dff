//! Calls: of the mathematical library, which are expressions, and of functions that are not inlined.

use ir::{Argument, Call, Expr, MathFunction, Node, Position, Reason, Refusal, Type};
use rucc_sema::{DeclFlags, DeclId, DeclKind, ExprId, ExprKind as C, Stmt, StmtId};
use rucc_types::TypeId;

use super::Unit;
use super::translate::{Purpose, Result, Translator};

#[derive(Clone, Copy)]
pub(super) struct CallExpr<'a> {
    /// The function or the pointer, if the call simply names it.
    pub callee: Option<DeclId>,
    /// The expression that gives the function.
    pub target: ExprId,
    pub arguments: &'a [ExprId],
    pub ty: TypeId,
    pub at: Position,
}

impl Unit<'_> {
    pub(super) fn as_call(&self, expr: ExprId) -> Option<CallExpr<'_>> {
        let C::Call { callee: target, args } = self.tree[expr].kind else { return None };
        let (callee, at) = (self.variable(self.unconverted(target)), self.position(target));
        Some(CallExpr { callee, target, arguments: &self.tree[args], ty: self.tree[expr].ty, at })
    }

    /// The name of the function that is called, unless that is through a pointer.
    fn callee_name(&self, call: CallExpr) -> Option<String> {
        call.callee.filter(|&decl| self.tree[decl].kind == DeclKind::Function).map(|decl| self.name(decl))
    }

    pub(super) fn refuse_call(&self, call: CallExpr) -> Refusal {
        self.callee_name(call)
            .map_or(Reason::Unsupported("a call through a pointer"), Reason::Call)
            .at(call.at)
    }

    pub(super) fn math_function(&self, call: CallExpr) -> Option<MathFunction> {
        let name = self.library_function(call)?;
        let argument = self.arithmetic(self.tree[*call.arguments.first()?].ty)?;
        // The parser takes a function that nothing declares to give an `int`. The host knows its built-in ones better.
        let is_typed = self.is_prototyped(call.callee?) || self.arithmetic(call.ty) == Some(argument);
        MathFunction::find(&name, argument).filter(|_| is_typed)
    }

    /// What stands for a statement that ends in a call that never returns, as after a failed `assert`.
    pub(super) fn noreturn_statement(&self, stmt: StmtId) -> Option<Node> {
        match self.tree[stmt] {
            Stmt::Block(list) if !self.has_jump(stmt) => self.noreturn_statement(*self.tree[list].last()?),
            Stmt::Expr(expr) => self.noreturn_call(expr),
            _ => None,
        }
    }

    pub(super) fn noreturn_call(&self, expr: ExprId) -> Option<Node> {
        let call = self.as_call(self.unconverted(expr))?;
        let never_returns = self.tree[call.callee?].flags.contains(DeclFlags::NORETURN);
        never_returns.then(|| Node::Unreachable(self.refuse_call(call)))
    }
}

impl Translator<'_> {
    /// The value of a call that gives a number.
    pub(super) fn call_for_value(&mut self, call: CallExpr) -> Result<Expr> {
        let unit = self.unit;
        let ty = unit.arithmetic(call.ty).ok_or_else(|| unit.refuse_call(call))?;
        if let Some(function) = unit.math_function(call) {
            let values =
                call.arguments.iter().map(|&argument| self.value(argument)).collect::<Result<_>>()?;
            return Ok(Expr::call(function, values, ty));
        }
        self.call(call, Some(ty))?.ok_or_else(|| unit.refuse_call(call))
    }

    /// Emits the function's body, or else a call of it. Gives its value, if that is wanted in some type.
    pub(super) fn call(&mut self, call: CallExpr, result: Option<Type>) -> Result<Option<Expr>> {
        let (unit, CallExpr { arguments, at, .. }) = (self.unit, call);
        let inline = |this: &mut Self| match unit.callee_name(call) {
            Some(_) => this.inline(call, result.is_none()),
            None => this.inline_indirect(call, result),
        };
        // Where a pure function has loops or is refused, all that a verdict needs of it is what it is given.
        let as_function = result.filter(|_| self.purpose == Purpose::Analysis && unit.is_pure_call(call));
        let has_loops = call
            .callee
            .and_then(|callee| unit.tree[callee].body)
            .is_some_and(|body| unit.walk(body).any(|stmt| unit.is_loop(stmt)));
        let inlined = if as_function.is_some() && has_loops {
            Err(unit.refuse_call(call))
        } else {
            self.tentatively(inline)?
        };
        let cause = match (inlined, as_function) {
            (Ok(value), _) => return Ok(value),
            (Err(_), Some(ty)) => {
                let values = arguments.iter().map(|&argument| self.value(argument)).collect::<Result<_>>()?;
                return Ok(Some(Expr::call(MathFunction::UNKNOWN, values, ty)));
            }
            (Err(refusal), None) => refusal,
        };
        let callee = unit.callee_name(call).ok_or_else(|| unit.refuse_call(call))?;
        let arguments = arguments.iter().map(|&argument| self.argument(argument)).collect::<Result<_>>()?;
        let result = result.map(|ty| self.nest.add_temporary(&callee, ty, &[], at));
        self.out.push(Node::Call(Call { callee, arguments, result: result.clone(), cause, at }));
        Ok(result.map(|result| self.nest.load(result)))
    }

    fn argument(&mut self, argument: ExprId) -> Result<Argument> {
        let (unit, source) = (self.unit, self.unit.uncast(argument));
        let known = self.tentatively(|this| match unit.referent(unit.tree[source].ty) {
            Some(row) => {
                let first = this.pointee(source)?;
                this.address(first, row, unit.position(argument)).map(Argument::Address)
            }
            None => this.value(argument).map(Argument::Value),
        })?;
        Ok(known.unwrap_or(Argument::Unknown))
    }
}
