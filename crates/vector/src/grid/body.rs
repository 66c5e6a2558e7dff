//! What one thread does: the loop tree as statements.

use ir::{Access, Assign, Expr, ExprKind, Type, UnaryOp, VarId};
use itertools::Itertools;
use opt::lower::{Code, Loop};

use super::arithmetic::{fault, for_device, truth};
use super::kernel::each;
use super::mapper::{Mapper, element};
use crate::{Home, Stmt};

impl Mapper<'_> {
    pub fn ops(&mut self, block: &[Code]) -> Vec<Stmt> {
        let mut ops = Vec::new();
        for code in block {
            let body = self.ops(code.body());
            match code {
                &Code::Loop(Loop { counter, ref range, ref data_bounds, .. }) => {
                    let [first, last] = match data_bounds.as_deref() {
                        Some([first, last]) => [("first", first), ("last", last)].map(|(end, value)| {
                            let var =
                                self.nest.add_counter(format!("{}_{end}", self.nest.vars[counter].name));
                            ops.push(self.define(var, value));
                            var.into()
                        }),
                        None => [range.first.clone(), range.last.clone()],
                    };
                    ops.push(each(counter, first, last, range.step, body));
                }
                Code::If(condition, _) => ops.extend(Stmt::guarded(condition.clone(), body)),
                Code::When(test, _) => self.branch(test, body, &mut ops),
                Code::Let(values, _) => {
                    ops.extend(values.iter().map(|(var, value)| self.define(*var, value)).chain(body));
                }
                Code::Scope { .. } => ops.extend(body),
                Code::Assign(Assign { guard, target, value, .. }, _) => {
                    let store = self.assignment(target, value);
                    match guard {
                        Some(guard) => self.branch(guard, store, &mut ops),
                        None => ops.extend(store),
                    }
                }
            }
        }
        ops
    }

    fn define(&self, var: VarId, value: &Expr) -> Stmt {
        Stmt::Let(var, self.value(&value.clone().cast(Type::LONG)).into())
    }

    /// Threads can branch, so this undoes if-conversion: `a[i] = c ? x : y` becomes two stores under an `if`.
    fn assignment(&self, target: &Access, value: &Expr) -> Vec<Stmt> {
        let inputs = target.subscripts.iter().chain([value]);
        let mut ops = inputs.flat_map(|input| self.note_fault(input)).collect_vec();
        let subscripts = target.subscripts.iter().map(|subscript| self.value(subscript)).collect();
        let target = self.flattened(&Access { subscripts, ..target.clone() });
        let store = |value: &Expr| Stmt::assign(target.clone(), value.clone());
        let value = self.value(value);
        ops.push(match &value.kind {
            ExprKind::Select(parts) if self.nest.arrays[target.array].is_memory() => {
                Stmt::If(parts[0].clone().into(), vec![store(&parts[1])], vec![store(&parts[2])])
            }
            _ => store(&value),
        });
        ops
    }

    /// Merges with the branch before it, if that has the same test and stores nothing that the test reads.
    fn branch(&self, test: &Expr, body: Vec<Stmt>, ops: &mut Vec<Stmt>) {
        ops.extend(self.note_fault(test));
        let test = truth(self.value(test));
        if let Some(Stmt::If(earlier, then, otherwise)) = ops.last_mut() {
            let disturbs = |target: &Access| test.loads().any(|load| load.array == target.array);
            if !Stmt::targets(then).chain(Stmt::targets(otherwise)).any(disturbs) {
                match &test.kind {
                    _ if test == *earlier.expr() => return then.extend(body),
                    ExprKind::Unary(UnaryOp::Not, own) if **own == *earlier.expr() => {
                        return otherwise.extend(body);
                    }
                    _ => {}
                }
            }
        }
        ops.push(Stmt::when(test, body));
    }

    fn note_fault(&self, value: &Expr) -> Option<Stmt> {
        let test = self.value(&fault(value).filter(|_| self.settings.math_sets_errno)?);
        Some(Stmt::when(test, vec![Stmt::assign(element(self.fault, 0), Expr::integer(1, Type::INT))]))
    }

    pub fn value(&self, value: &Expr) -> Expr {
        let mut value = for_device(value, self.nest.semantics.signed_overflow_wraps);
        value.rewrite_accesses(&mut |access| *access = self.flattened(access));
        value
    }

    /// Register promotion: an element that a whole loop updates is loaded before it and stored after it.
    pub fn promote_to_registers(&mut self, block: Vec<Code>) -> Vec<Code> {
        let mut promoted = Vec::new();
        for mut code in block {
            let (mut before, mut after) = (Vec::new(), Vec::new());
            if let Code::Loop(for_loop) = &mut code
                && for_loop.data_bounds.is_none()
            {
                let is_entered = for_loop.touches_promoted(&for_loop.range);
                for access in std::mem::take(&mut for_loop.promoted.accesses) {
                    if !self.nest.arrays[access.array].is_memory() || !for_loop.stores_to(&access) {
                        continue;
                    }
                    let own =
                        Access::scalar(self.add_local(access.array, "", Home::Registers, None), access.at);
                    for_loop.body.iter_mut().for_each(|code| code.redirect(&access, &own));
                    let copy = |to: &Access, from: &Access| {
                        let assign = Assign::new(to.clone(), self.nest.load(from.clone()));
                        Code::If(is_entered.clone(), vec![Code::Assign(assign, vec![])])
                    };
                    before.push(copy(&own, &access));
                    after.push(copy(&access, &own));
                }
            }
            if let Some(body) = code.body_mut() {
                *body = self.promote_to_registers(std::mem::take(body));
            }
            promoted.extend(before.into_iter().chain([code]).chain(after));
        }
        promoted
    }
}
