//! Functions whose result depends on their arguments alone, and that change nothing else.

use rucc_sema::{DeclId, DeclKind, Effects, ExprKind, StorageDuration};
use rucc_types::Qualifiers;

use super::Unit;
use super::calls::CallExpr;

/// How many functions are looked through for one call.
const MAX_FUNCTIONS: usize = 64;

impl Unit<'_> {
    /// Since it is given only numbers and names no variable that can change, any pointer in it leads to its own storage.
    pub(super) fn is_pure_call(&self, call: CallExpr) -> bool {
        let has_numbers =
            call.arguments.iter().all(|&argument| self.arithmetic(self.tree[argument].ty).is_some());
        let Some(first) = call.callee.filter(|_| has_numbers) else { return false };
        let (mut functions, mut next) = (vec![first], 0);
        while let Some(&function) = functions.get(next) {
            let Some(callees) = self.callees_if_contained(function).filter(|_| next < MAX_FUNCTIONS) else {
                return false;
            };
            for callee in callees {
                if !functions.contains(&callee) {
                    functions.push(callee);
                }
            }
            next += 1;
        }
        true
    }

    /// The functions that it calls, other than mathematical ones. None if it may itself reach what is not its own.
    fn callees_if_contained(&self, function: DeclId) -> Option<Vec<DeclId>> {
        let declared = &self.tree[function];
        if declared.kind == DeclKind::Function && declared.effects == Effects::Const {
            return Some(vec![]);
        }
        let body = declared.body.filter(|&body| {
            !self.is_replaceable(function) && !self.has_word(body, &["asm", "__asm", "__asm__"])
        })?;
        self.check_readable(self.extent(body)).ok()?;
        let mut callees = Vec::new();
        for &expr in self.expressions.within(self.extent(body)) {
            match self.tree[expr].kind {
                ExprKind::Call { .. } => {
                    let call = self.as_call(expr)?;
                    callees.extend(Some(call.callee?).filter(|_| self.math_function(call).is_none()));
                }
                ExprKind::Decl(decl)
                    if self.tree[decl].kind == DeclKind::Object
                        && self.tree[decl].duration != StorageDuration::Automatic =>
                {
                    let element = self.dimensions(self.tree[decl].ty).1;
                    (self.is_qualified(element, Qualifiers::CONST) && self.plain_type(element).is_ok())
                        .then_some(())?;
                }
                ExprKind::Cast(operand) if self.is_pointer(expr) && !self.is_pointer(operand) => return None,
                _ => {}
            }
        }
        Some(callees)
    }
}
