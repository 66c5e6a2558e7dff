//! Inlines small functions of the same file.

use ir::{Access, ArrayId, ArrayKind, Expr, ExprKind, Position, Reason, written};
use rucc_sema::{DeclFlags, DeclId, DeclKind, ExprId, Stmt, StmtId};

use super::calls::CallExpr;
use super::jumps::Target;
use super::lvalue::{Lvalue, Path};
use super::translate::{Binding, Inlined, Purpose, Result, SideEffect, Translator};

const MAX_TOKENS: usize = 600;
const MAX_DEPTH: usize = 6;
/// A larger argument is computed once, into a temporary.
const MAX_REPEATED: usize = 24;

impl Translator<'_> {
    /// The function and its body, if a call of it may be replaced by that.
    fn inlinable(&self, call: CallExpr) -> Option<(DeclId, StmtId)> {
        let (unit, decl) = (self.unit, call.callee?);
        let (function, body) = (&unit.tree[decl], unit.tree[decl].body?);
        let is_small = unit.tokens_in(unit.extent(body)).len() <= MAX_TOKENS
            && !function.flags.contains(DeclFlags::NOINLINE)
            && self.calls.len() < MAX_DEPTH;
        let suitable = function.kind == DeclKind::Function
            && (is_small || self.purpose == Purpose::Threads)
            && !unit.source.line(unit.start(body)).in_system_header
            && !unit.is_replaceable(decl)
            && unit.is_ordinary(decl)
            && decl != self.unit.owner(self.last)
            && self.calls.iter().all(|call| call.function != decl);
        suitable.then_some((decl, body))
    }

    /// Emits the body of a function, and gives its result.
    pub(super) fn inline(&mut self, call: CallExpr, is_statement: bool) -> Result<Option<Expr>> {
        let (unit, at) = (self.unit, call.at);
        let translate = |this: &mut Self, function, body| {
            let ty = unit.returned_type(function).map(|ty| unit.plain_type(ty));
            let ty = ty.transpose().map_err(|reason| reason.at(at))?;
            if let Some((ty, value)) = ty.zip(this.only_result(body)).filter(|_| !is_statement) {
                let (value, increments) = this.full(|this| this.value(value))?;
                return increments
                    .is_empty()
                    .then(|| Some(value.cast(ty)))
                    .ok_or(Reason::NestedSideEffect.at(at));
            }
            let result = ty.map(|ty| this.nest.add_private(unit.name(function), ty, vec![]));
            this.function_body(body, result.map(Lvalue::Scalar))?;
            Ok(result.map(|result| this.nest.load(Access::scalar(result, at))))
        };
        if is_statement { self.in_call(call, translate) } else { self.in_pure_call(call, translate) }
    }

    pub(super) fn inline_struct(&mut self, call: CallExpr) -> Result<Lvalue> {
        self.in_pure_call(call, |this, function, body| {
            let result = this.temporary(&this.unit.name(function), call.ty, call.at)?;
            this.function_body(body, Some(result.clone())).map(|()| result)
        })
    }

    fn function_body(&mut self, body: StmtId, result: Option<Lvalue>) -> Result<()> {
        self.calls.last_mut().expect("a call is open").result = result;
        let in_index = std::mem::replace(&mut self.in_index, false);
        let outcome = self.up_to(Target::Return, |this| this.sequence(&[body]));
        self.in_index = in_index;
        outcome
    }

    /// C does not say when the stores of a call inside an expression happen, so nothing else there may use what it stores to.
    fn in_pure_call<T>(
        &mut self,
        call: CallExpr,
        translate: impl FnOnce(&mut Self, DeclId, StmtId) -> Result<T>,
    ) -> Result<T> {
        let (start, first_own, first_use) = (self.out.len(), self.nest.arrays.ids().count(), self.used.len());
        let result = self.in_call(call, translate)?;
        let is_own = |array: ArrayId| {
            matches!(self.nest.arrays[array].kind, ArrayKind::Private { .. }) && array.index() >= first_own
        };
        let (mut stored, refusal) = (written(&self.out[start..]), self.unit.refuse_call(call));
        stored.retain(|&array| !is_own(array));
        match self.side_effects.as_mut().filter(|_| self.purpose == Purpose::Threads) {
            _ if stored.is_empty() => {}
            Some(effects) => effects.push(SideEffect { stored, uses: first_use..self.used.len(), refusal }),
            None => return Err(refusal),
        }
        Ok(result)
    }

    /// A function that does no more than return a pointer.
    pub(super) fn inline_pointer(&mut self, call: CallExpr) -> Result<Lvalue> {
        self.in_call(call, |this, _, body| {
            let pointer = this.only_result(body).ok_or_else(|| this.unit.refuse_call(call))?;
            this.sequenced(|this| this.pointee(pointer))
        })
    }

    fn only_result(&self, body: StmtId) -> Option<ExprId> {
        let Stmt::Block(list) = self.unit.tree[body] else { return None };
        let [only] = self.unit.tree[list] else { return None };
        if let Stmt::Return(value) = self.unit.tree[only] { value } else { None }
    }

    fn in_call<T>(
        &mut self,
        call: CallExpr,
        translate: impl FnOnce(&mut Self, DeclId, StmtId) -> Result<T>,
    ) -> Result<T> {
        let (unit, CallExpr { arguments, at, .. }) = (self.unit, call);
        let (function, body) = self.inlinable(call).ok_or_else(|| unit.refuse_call(call))?;
        let parameters = unit.parameters(function);
        let matches = |(&parameter, &argument): (&DeclId, &ExprId)| {
            let types = [unit.tree[parameter].ty, unit.tree[argument].ty];
            // Without a prototype nothing has converted the argument.
            let is_converted = types.iter().all(|&ty| unit.arithmetic(ty).is_some());
            is_converted
                || unit.are_alike(types[0], types[1])
                || types.iter().all(|&ty| unit.is_pointer_type(ty))
        };
        if parameters.len() != arguments.len() || !parameters.iter().zip(arguments).all(matches) {
            return Err(unit.refuse_call(call));
        }
        let mut values = Vec::new();
        for (&parameter, &argument) in parameters.iter().zip(arguments) {
            let ty = unit.tree[argument].ty;
            values.push(match unit.is_pointer(argument) {
                true if unit.is_function_pointer(argument) => {
                    let is_fixed = !unit.mentions.is_assigned(parameter, 0..usize::MAX)
                        && !unit.mentions.has_address_taken(parameter);
                    Binding::Function(
                        self.callee(argument).filter(|_| is_fixed).ok_or_else(|| unit.refuse_call(call))?,
                    )
                }
                true if !unit.has_fixed_rows(unit.tree[parameter].ty) => return Err(unit.refuse_call(call)),
                true => Binding::Pointer(self.pointee(argument)?),
                false if unit.is_small_struct(ty) => {
                    Binding::Struct(self.copy_of(&unit.name(parameter), argument)?)
                }
                false if unit.is_struct(ty) => match self.place(unit.unconverted(argument))? {
                    Lvalue::Fixed(path) if !unit.mentions.has_address_taken(parameter) => {
                        Binding::Struct(Lvalue::Fixed(Path { copied: true, ..path }))
                    }
                    _ => return Err(unit.refuse_call(call)),
                },
                false => Binding::Value(self.value(argument)?),
            });
        }
        self.calls.push(Inlined { function, result: None });
        let is_expression = self.only_result(body).is_some();
        for (&parameter, value) in parameters.iter().zip(values) {
            self.forget_value(parameter);
            match value {
                Binding::Pointer(place) => self.bind_pointer(parameter, place, at)?,
                Binding::Value(value) => self.bind_value(parameter, value, is_expression, at)?,
                binding => drop(self.bindings.insert(parameter, binding)),
            }
        }
        let result = translate(self, function, body);
        self.calls.pop();
        result
    }

    fn bind_value(
        &mut self,
        parameter: DeclId,
        value: Expr,
        is_expression: bool,
        at: Position,
    ) -> Result<()> {
        let unit = self.unit;
        let value = value.cast(unit.plain_type(unit.tree[parameter].ty).map_err(|reason| reason.at(at))?);
        // Statements of the body might change what it reads.
        let stable = |part: &Expr| match part.kind {
            ExprKind::Call(..) => false,
            ExprKind::Load(_) => is_expression,
            _ => true,
        };
        let changes =
            unit.mentions.is_assigned(parameter, 0..usize::MAX) || unit.mentions.has_address_taken(parameter);
        if !changes && value.parts().all(stable) && value.parts().count() <= MAX_REPEATED {
            self.bindings.insert(parameter, Binding::Value(value));
        } else {
            let scalar = self.local_scalar(parameter, at)?;
            self.nest.arrays[scalar.array].synthetic = true;
            self.store(scalar, value);
        }
        Ok(())
    }
}
