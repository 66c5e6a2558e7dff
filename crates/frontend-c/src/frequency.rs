//! A static estimate of how often a loop runs, from the branches around it and from the calls that lead to it from `main`.

use std::collections::HashMap;

use frontend::Frequency;
use rucc_sema::{DeclId, Stmt, StmtId};

use super::{Site, Unit};

/// A loop on one of at least so many paths through its function counts as unlikely to run.
const MANY_PATHS: usize = 4;

/// The call graph of a file that has `main`.
#[derive(Default)]
pub(super) struct CallDepths {
    /// For each function, the most loops around the calls that lead to it. None if they are not all known.
    around: HashMap<DeclId, Option<usize>>,
    /// The most loops around a statement of a function that is called in a loop, with those around its calls.
    deepest_repeated: usize,
}

impl Unit<'_> {
    pub(super) fn frequency_of(&self, site: &Site) -> Frequency {
        let (ancestors, depths) = (self.ancestors(site), self.call_depths.get_or_init(|| self.call_depths()));
        let paths = ancestors.iter().map(|&stmt| match self.tree[stmt] {
            Stmt::If { .. } => 2,
            Stmt::Switch { cases, .. } => self.tree[cases].len() + 1,
            _ => 1,
        });
        let runs_once = depths.around.get(&self.owner(site)) == Some(&Some(0))
            && self.loops_around(ancestors[0], site.span.start) == 0
            && !self.has_label(ancestors[0]);
        match () {
            _ if runs_once && Site::depth(std::slice::from_ref(site)) < depths.deepest_repeated => {
                Frequency::Setup
            }
            _ if paths.fold(1, usize::saturating_mul) >= MANY_PATHS => Frequency::Aside,
            _ if runs_once => Frequency::Once,
            _ => Frequency::Unknown,
        }
    }

    fn call_depths(&self) -> CallDepths {
        let (mut depths, functions) =
            (CallDepths::default(), Vec::from_iter(self.definitions_of_functions()));
        for &(function, body) in functions.iter().filter(|_| self.has_function("main")) {
            if let Some(around @ 1..) = self.loops_around_calls(function, &functions, &mut depths.around) {
                let own = Site::depth(&self.loops_in(body, function, false));
                depths.deepest_repeated = depths.deepest_repeated.max(if own > 0 { around + own } else { 0 });
            }
        }
        depths
    }

    fn loops_around_calls(
        &self,
        function: DeclId,
        functions: &[(DeclId, StmtId)],
        known: &mut HashMap<DeclId, Option<usize>>,
    ) -> Option<usize> {
        if let Some(&depth) = known.get(&function) {
            return depth;
        }
        // This stands if it calls itself.
        known.insert(function, None);
        let mut deepest = (self.name(function) == "main").then_some(0);
        for at in self.mentions.reads(function) {
            let is_call = self.word(self.token_index(at) + 1) == b"(";
            let &(caller, body) =
                functions.iter().find(|(_, body)| is_call && self.extent(*body).contains(&at))?;
            let outside = self.loops_around_calls(caller, functions, known)?;
            deepest =
                deepest.max(Some(outside + self.loops_around(body, at) + usize::from(self.has_label(body))));
        }
        known.insert(function, deepest);
        deepest
    }

    fn loops_around(&self, body: StmtId, at: usize) -> usize {
        let holds = |stmt: &StmtId| self.extent(*stmt).start < at && at < self.extent(*stmt).end;
        let path = std::iter::successors(Some(body), |&stmt| self.children(stmt).into_iter().find(holds));
        path.filter(|&stmt| self.is_loop(stmt)).count()
    }
}
