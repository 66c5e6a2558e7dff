//! Values that depend on data, whose extremes the guard finds by reading that data first.

use std::collections::BTreeSet;

use crate::ir::{ArrayId, Condition, Expr, ExprKind, Loop, Nest, Scan, Type, Var, VarId, VarKind, written};

impl Scan {
    /// `value` over `domain`, without the loops that would only repeat it.
    pub(super) fn new(loops: &[Loop], domain: &Condition, value: Expr) -> Self {
        let own: Vec<_> = loops.iter().flat_map(|it| it.iterations().conjuncts().to_vec()).collect();
        let mut when = Condition::all(domain.conjuncts().iter().filter(|part| !own.contains(part)).cloned());
        let mut kept = Vec::<Loop>::new();
        for it in loops.iter().rev() {
            if value.mentions(it.counter)
                || when.mentions(it.counter)
                || kept.iter().any(|inner| inner.iterations().mentions(it.counter))
            {
                kept.insert(0, it.header());
            } else {
                when = when & it.bounds().1.replace(it.counter, it.bounds().0);
            }
        }
        let dropped: Vec<_> = loops
            .iter()
            .map(|it| it.counter)
            .filter(|&counter| kept.iter().all(|it| it.counter != counter))
            .collect();
        // Then one sweep covers all of its windows.
        for it in &mut kept {
            it.window.take_if(|window| {
                window.iter().any(|end| dropped.iter().any(|&counter| end.mentions(counter)))
            });
        }
        Self { loops: kept, when, value }
    }
}

impl Nest {
    /// Whether the guard may evaluate the expression ahead of the nest, and will get what the nest will.
    pub(super) fn can_foresee(&self, value: &Expr) -> bool {
        self.can_foresee_given(value, &written(&self.body))
    }

    pub(super) fn can_foresee_given(&self, value: &Expr, changing: &BTreeSet<ArrayId>) -> bool {
        value.parts().all(|part| match &part.kind {
            ExprKind::Load(access) => {
                self.arrays[access.array].is_memory()
                    && !changing.contains(&access.array)
                    && access.indices().is_some()
            }
            // These could raise an exception flag or set `errno` out of turn.
            _ => !part.ty.is_float(),
        })
    }

    pub(super) fn extreme(&mut self, scan: &Scan, greatest: bool) -> VarId {
        let name = format!(
            "{} {}",
            if greatest { "greatest" } else { "least" },
            self.show_expr(scan.value.uncast())
        );
        self.vars.add(Var {
            name,
            ty: Type::LONG,
            kind: VarKind::Extreme { scan: Box::new(scan.clone()), greatest },
        })
    }
}
