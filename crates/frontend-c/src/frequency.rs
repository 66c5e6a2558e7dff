//! A static estimate of execution frequency: whether a loop is likely to be cold.

use rucc_sema::Stmt;

use super::{Site, Unit};

/// Each of these takes longer to get data than a light loop takes to process it.
const INPUT: [&str; 6] = ["fread", "fgets", "fscanf", "getline", "getdelim", "strlen"];
/// A loop on one of at least so many paths through its function counts as unlikely to run.
const MANY_PATHS: usize = 4;

impl Unit<'_> {
    /// Whether the loop stands in one of many branches, or beside a call that reads input.
    pub(super) fn is_aside(&self, site: &Site) -> bool {
        let ancestors = self.ancestors(site);
        let paths = ancestors.iter().map(|&stmt| match self.tree[stmt] {
            Stmt::If { .. } => 2,
            Stmt::Switch { cases, .. } => self.tree[cases].len() + 1,
            _ => 1,
        });

        let around = ancestors.iter().rfind(|&&stmt| self.is_loop(stmt));
        paths.fold(1, usize::saturating_mul) >= MANY_PATHS
            || self.has_word(*around.unwrap_or(&ancestors[0]), &INPUT)
    }
}
