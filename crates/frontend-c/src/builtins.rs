//! Finds the side effects that translation would lose: in the operands of hints, and in the lengths of array types.

use std::collections::BTreeSet;
use std::ops::Range;

use ir::{MathFunction, Position, Reason, Refusal, Type};
use rucc_sema::ExprKind;

use super::Unit;
use super::mentions::increment;
use super::syntax::is_listed;

/// Beside the mathematical functions, those that mean to us what they mean to the host.
const UNDERSTOOD: &str = "abort abs labs llabs choose_expr classify_type huge_val huge_valf huge_vall inf inff infl isnan \
    memcpy memset nan nanf nanl offsetof tgmath trap types_compatible_p unreachable";

/// These give their first argument.
const HINTS: [&str; 3] = ["expect", "expect_with_probability", "assume_aligned"];

impl Unit<'_> {
    /// Refuses code whose translation may have lost an effect, or rests on a built-in function that rucc has folded.
    pub(super) fn check_nothing_is_dropped(&self, span: Range<usize>) -> Result<(), Refusal> {
        let expressions = |span| {
            self.expressions.within(span).map(|&expr| (&self.tree[expr].kind, self.tree.expr_span(expr)))
        };
        let subscripts =
            expressions(span.clone()).filter(|(kind, _)| matches!(kind, ExprKind::Subscript { .. }));
        let subscript_ends: BTreeSet<_> = subscripts.map(|(_, span)| span.hi).collect();
        let has_effect = |(kind, _): (&ExprKind, _)| match *kind {
            ExprKind::Assign { .. } | ExprKind::Call { .. } | ExprKind::StmtExpr(_) => true,
            ExprKind::Unary { op, .. } => increment(op).is_some(),
            ExprKind::Decl(decl) => self.is_ordered(self.tree[decl].ty),
            _ => false,
        };
        let mut open = Vec::new();
        for at in self.tokens_in(span) {
            let (word, token) = (String::from_utf8_lossy(self.word(at)), self.tokens[at].span);
            let what = match (&*word, word.strip_prefix("__builtin_")) {
                ("[", _) => {
                    open.push(token.lo as usize);
                    None
                }
                ("]", _) => open
                    .pop()
                    .filter(|&start| {
                        !subscript_ends.contains(&token.hi)
                            && expressions(start..token.lo as usize).any(has_effect)
                    })
                    .map(|_| "an array whose length has a side effect"),
                (_, Some(name)) if HINTS.contains(&name) => {
                    let mut hints = self.arguments(at + 1).into_iter().skip(1);
                    hints
                        .any(|hint| self.names_anything(self.bytes_of(hint)))
                        .then_some("a hint that is not a constant")
                }
                (_, Some(name)) if !is_understood(name) => Some("a compiler built-in or extension"),
                _ => None,
            };
            if let Some(what) = what {
                return Err(Reason::Unsupported(what).at(Position(token.lo)));
            }
        }
        Ok(())
    }
}

fn is_understood(name: &str) -> bool {
    let reals = [Type::FLOAT, Type::DOUBLE, Type::LONG_DOUBLE];
    is_listed(UNDERSTOOD, name) || reals.into_iter().any(|ty| MathFunction::find(name, ty).is_some())
}
