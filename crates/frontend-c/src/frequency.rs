//! Guesses from the code around a loop whether a program can spend much of its time there.

use rucc_sema::Stmt;

use super::{Site, Unit};

/// Each takes longer to get data than a light loop does to go over it.
const INPUT: [&str; 6] = ["fread", "fgets", "fscanf", "getline", "getdelim", "strlen"];
/// The fewest ways through a function of which any one counts as unlikely.
const MANY_WAYS: usize = 4;

impl Unit<'_> {
    /// Whether the loop stands in one of many branches, or beside a call that reads input.
    pub fn is_aside(&self, site: &Site) -> bool {
        let ancestors = self.ancestors(site);
        let ways = ancestors.iter().map(|&stmt| match self.tree[stmt] {
            Stmt::If { .. } => 2,
            Stmt::Switch { cases, .. } => self.tree[cases].len() + 1,
            _ => 1,
        });

        let around = ancestors.iter().rfind(|&&stmt| self.is_loop(stmt));
        ways.fold(1, usize::saturating_mul) >= MANY_WAYS
            || self.has_word(*around.unwrap_or(&ancestors[0]), &INPUT)
    }
}
