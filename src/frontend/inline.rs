//! Inlines small functions of the same file.

use rucc_sema::{DeclFlags, DeclId, DeclKind, ExprId, ExprKind as C, Stmt, StmtId};
use rucc_types::TypeKind;

use super::place::{Path, Place};
use super::translate::{Binding, Call, Result, Translator};
use crate::ir::{Access, ArrayKind, Expr, ExprKind, Node, Position, Reason, walk};

const MAX_TOKENS: usize = 600;
const MAX_DEPTH: usize = 6;
/// A larger argument is computed once, into a temporary.
const MAX_REPEATED: usize = 24;

enum Argument {
    Value(Expr),
    Pointer(Place),
    Struct(Path),
}

impl Translator<'_> {
    /// The function and its body, if a call of it may be replaced by that.
    pub(super) fn inlinable(&self, callee: ExprId) -> Option<(DeclId, StmtId)> {
        let unit = self.unit;
        let C::Decl(decl) = unit.tree[unit.unconverted(callee)].kind else { return None };
        let (function, body) = (&unit.tree[decl], unit.tree[decl].body?);
        let span = unit.extent(body);
        let suitable = function.kind == DeclKind::Function
            && unit.token_index(span.end) - unit.token_index(span.start) <= MAX_TOKENS
            && !function.flags.contains(DeclFlags::NOINLINE)
            && !unit.source.line(Position(span.start as u32)).in_system_header
            && !unit.is_replaceable(decl)
            && unit.is_ordinary(decl)
            && !unit.source.pragmas.iter().any(|pragma| span.contains(&pragma.span.start))
            && decl != self.last.owner
            && self.calls.len() < MAX_DEPTH
            && self.calls.iter().all(|call| call.function != decl);
        suitable.then_some((decl, body))
    }

    /// Emits the body of a function, and gives its result. Unless the call is a whole statement, C leaves
    /// open when its stores happen, so then it must have none.
    pub(super) fn inline(
        &mut self,
        callee: ExprId,
        arguments: &[ExprId],
        is_statement: bool,
    ) -> Result<Option<Expr>> {
        let (unit, at, start) = (self.unit, self.unit.position(callee), self.out.len());
        let first_own = self.nest.arrays.ids().count();
        let result = self.in_call(callee, arguments, |this, body| {
            let function = this.calls[this.calls.len() - 1].function;
            let returned =
                unit.returned_type(function).filter(|&ty| !matches!(unit.kind(ty), TypeKind::Void));
            let ty = returned.map(|ty| unit.plain_type(ty).map_err(|reason| reason.at(at))).transpose()?;
            if let Some((ty, value)) = ty.zip(this.only_result(body)).filter(|_| !is_statement) {
                let (value, increments) = this.full(|this| this.value(value))?;
                return if increments.is_empty() {
                    Ok(Some(value.cast(ty)))
                } else {
                    Err(Reason::NestedSideEffect.at(at))
                };
            }
            let result = ty.map(|ty| this.nest.add_private(unit.name(function), ty, vec![]));
            this.calls.last_mut().into_iter().for_each(|call| call.result = result);
            let steering = std::mem::replace(&mut this.steering, false);
            this.sequence(&[body])?;
            this.steering = steering;
            Ok(result.map(|result| this.nest.load(Access::scalar(result, at))))
        });
        let own = |node: &Node| {
            node.as_assign().is_none_or(|it| {
                matches!(self.nest.arrays[it.target.array].kind, ArrayKind::Private { .. })
                    && it.target.array.index() >= first_own
            })
        };
        match result {
            Ok(_) if !is_statement && !walk(&self.out[start..]).all(own) => Err(unit.refuse_call(callee)),
            other => other,
        }
    }

    /// A function that does no more than return a pointer.
    pub(super) fn inline_pointer(&mut self, callee: ExprId, arguments: &[ExprId]) -> Result<Place> {
        self.in_call(callee, arguments, |this, body| {
            let pointer = this.only_result(body).ok_or_else(|| this.unit.refuse_call(callee))?;
            let outside = this.deferred.take();
            let place = this.pointee(pointer);
            this.deferred = outside;
            place
        })
    }

    fn only_result(&self, body: StmtId) -> Option<ExprId> {
        let Stmt::Block(list) = self.unit.tree[body] else { return None };
        let [only] = self.unit.tree[list] else { return None };
        if let Stmt::Return(value) = self.unit.tree[only] { value } else { None }
    }

    fn in_call<T>(
        &mut self,
        callee: ExprId,
        arguments: &[ExprId],
        translate: impl FnOnce(&mut Self, StmtId) -> Result<T>,
    ) -> Result<T> {
        let (unit, at) = (self.unit, self.unit.position(callee));
        let (function, body) = self.inlinable(callee).ok_or_else(|| unit.refuse_call(callee))?;
        let parameters = &unit.tree[unit.tree[function].params];
        let matches = |(&parameter, &argument): (&DeclId, &ExprId)| {
            unit.is_pointer_type(unit.tree[parameter].ty) == unit.is_pointer(argument)
        };
        if parameters.len() != arguments.len() || !parameters.iter().zip(arguments).all(matches) {
            return Err(unit.refuse_call(callee));
        }
        let mut values = Vec::new();
        for (&parameter, &argument) in parameters.iter().zip(arguments) {
            values.push(match unit.is_pointer(argument) {
                true if !unit.has_fixed_rows(unit.tree[parameter].ty) => return Err(unit.refuse_call(callee)),
                true => Argument::Pointer(self.pointee(argument)?),
                false if matches!(unit.kind(unit.tree[argument].ty), TypeKind::Record(_)) => {
                    match self.place(unit.unconverted(argument))? {
                        Place::Fixed(path) if !unit.mentions.has_address_taken(parameter) => {
                            Argument::Struct(Path { copied: true, ..path })
                        }
                        _ => return Err(unit.refuse_call(callee)),
                    }
                }
                false => Argument::Value(self.value(argument)?),
            });
        }
        self.calls.push(Call { function, result: None, depth: self.open.len() });
        let is_expression = self.only_result(body).is_some();
        for (&parameter, value) in parameters.iter().zip(values) {
            self.forget_role(parameter);
            match value {
                Argument::Pointer(place) => self.bind_pointer(parameter, place, at)?,
                Argument::Struct(path) => drop(self.bindings.insert(parameter, Binding::Copy(path))),
                Argument::Value(value) => self.bind_value(parameter, value, is_expression, at)?,
            }
        }
        let result = translate(self, body);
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
            self.nest.arrays[scalar.array].made_up = true;
            self.store(scalar, value);
        }
        Ok(())
    }

    pub(super) fn leave_call(&mut self, value: Option<ExprId>, at: Position) -> Result<()> {
        let call = self
            .calls
            .last()
            .filter(|call| call.depth == self.open.len())
            .ok_or(Reason::Jump("return").at(at))?;
        match (call.result, value) {
            (Some(result), Some(value)) => self.full_statement(|this| {
                let value = this.value(value)?;
                this.store(Access::scalar(result, at), value);
                Ok(())
            }),
            (_, value) => value.map_or(Ok(()), |value| self.effects(value)),
        }
    }
}
