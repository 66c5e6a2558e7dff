//! Calls: of the mathematical library, which are expressions, and of functions that are not inlined.

use ir::{Argument, Call, Expr, MathFunction, Node, Reason, Refusal, Type};
use rucc_sema::{DeclFlags, DeclKind, ExprId, ExprKind as C, Stmt, StmtId};

use super::Unit;
use super::translate::{Result, Translator};

impl Unit<'_> {
    /// The name of the function that is called, unless that is through a pointer.
    fn callee_name(&self, callee: ExprId) -> Option<String> {
        let decl = self.variable(self.unconverted(callee))?;
        (self.tree[decl].kind == DeclKind::Function).then(|| self.name(decl))
    }

    pub(super) fn refuse_call(&self, callee: ExprId) -> Refusal {
        self.callee_name(callee)
            .map_or(Reason::Unsupported("a call through a pointer"), Reason::Call)
            .at(self.position(callee))
    }

    pub(super) fn math_function(&self, callee: ExprId, arguments: &[ExprId]) -> Option<MathFunction> {
        MathFunction::find(
            &self.library_function(callee)?,
            self.arithmetic(self.tree[*arguments.first()?].ty)?,
        )
    }

    /// The function that the statement ends in a call of, if that never returns, as after a failed `assert`.
    pub(super) fn noreturn_call(&self, stmt: StmtId) -> Option<ExprId> {
        match self.tree[stmt] {
            Stmt::Block(list) if !self.has_jump(stmt) => self.noreturn_call(*self.tree[list].last()?),
            Stmt::Expr(expr) => self.noreturn_callee(expr),
            _ => None,
        }
    }

    pub(super) fn noreturn_callee(&self, expr: ExprId) -> Option<ExprId> {
        let C::Call { callee, .. } = self.tree[self.unconverted(expr)].kind else { return None };
        let decl = self.variable(self.unconverted(callee))?;
        self.tree[decl].flags.contains(DeclFlags::NORETURN).then_some(callee)
    }
}

impl Translator<'_> {
    /// The value of a call that gives a number.
    pub(super) fn call_for_value(
        &mut self,
        call: ExprId,
        callee: ExprId,
        arguments: &[ExprId],
    ) -> Result<Expr> {
        let unit = self.unit;
        let ty = unit.arithmetic(unit.tree[call].ty).ok_or_else(|| unit.refuse_call(callee))?;
        if let Some(function) = unit.math_function(callee, arguments) {
            let values = arguments.iter().map(|&argument| self.value(argument)).collect::<Result<_>>()?;
            return Ok(Expr::call(function, values, ty));
        }
        Ok(self.call(callee, arguments, Some(ty))?.ok_or_else(|| unit.refuse_call(callee))?.cast(ty))
    }

    /// Emits the function's body, or else a call of it. Gives its value, if that is wanted in some type.
    pub(super) fn call(
        &mut self,
        callee: ExprId,
        arguments: &[ExprId],
        result: Option<Type>,
    ) -> Result<Option<Expr>> {
        let (unit, at) = (self.unit, self.unit.position(callee));
        let cause = match self.tentatively(|this| this.inline(callee, arguments, result.is_none()))? {
            Ok(value) => return Ok(value),
            Err(refusal) => refusal,
        };
        let callee = unit.callee_name(callee).ok_or_else(|| unit.refuse_call(callee))?;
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
