//! Values that depend on data, whose extremes the guard finds by reading that data first.

use std::collections::BTreeSet;

use super::{ArrayId, Condition, Expr, ExprKind, Loop, Nest, Type, Var, VarId, VarKind, written};

/// `value` in each iteration of `loops` in which `when` holds.
#[derive(Debug, Clone)]
pub struct Scan {
    pub loops: Vec<Loop>,
    pub when: Condition,
    pub value: Expr,
}

impl Scan {
    pub fn is_same(&self, other: &Self) -> bool {
        let counters = |scan: &Self| scan.loops.iter().map(|it| it.counter).collect::<Vec<_>>();
        (&self.value, &self.when, counters(self)) == (&other.value, &other.when, counters(other))
    }

    /// `value` over `domain`, without the loops that would only repeat it.
    pub fn new(loops: &[Loop], domain: &Condition, value: Expr) -> Self {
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

    /// Without an innermost loop along which the value only rises or falls, for the sake of one extreme.
    pub fn toward(&self, greatest: bool) -> Self {
        let at_end = || {
            let (it, outer) = self.loops.split_last()?;
            let slope = self
                .value
                .slope(it.counter)
                .filter(|_| self.value.loads().all(|load| !load.mentions(it.counter)))?;
            let (start, condition) = it.bounds();
            let end = if (slope * it.step > 0) == greatest { it.limit()? } else { start.clone() };
            let mut value = self.value.clone();
            value.substitute(&|var| (var == it.counter).then(|| end.clone()));
            let when = self.when.clone() & condition.replace(it.counter, start);
            let is_plain = it.step.abs() == 1 && it.window.is_none() && !self.when.mentions(it.counter);
            is_plain.then(|| Self { loops: outer.to_vec(), when, value })
        };
        at_end().unwrap_or_else(|| self.clone())
    }
}

impl Nest {
    /// Whether the guard may evaluate the expression ahead of the nest, and will get what the nest will.
    pub fn can_foresee(&self, value: &Expr) -> bool {
        self.can_foresee_given(value, &written(&self.body))
    }

    pub fn can_foresee_given(&self, value: &Expr, changing: &BTreeSet<ArrayId>) -> bool {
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

    pub fn extreme(&mut self, scan: &Scan, greatest: bool) -> VarId {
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
