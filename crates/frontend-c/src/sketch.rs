//! Translates loops for analysis alone, whatever their surroundings.

use std::collections::BTreeSet;

use ir::{Nest, Node, Position, Sketch, walk};
use itertools::Itertools;

use super::translate::{Purpose, Result};
use super::{Site, Unit};

impl Unit<'_> {
    /// A loop, or several that follow one another.
    pub fn sketch(&self, sites: &[Site]) -> Result<Sketch> {
        sites.iter().try_for_each(|site| self.check_readable(site.span.clone()))?;
        // Other threads and `default(none)` matter only to generated code.
        let sites = &sites.iter().map(|site| Site { in_openmp: false, ..site.clone() }).collect_vec();
        let mut nest = self.nest(sites, Purpose::Analysis)?;
        let placeholders = self.placeholders(&nest);
        self.start_from_constants(&mut nest, &sites[0]);
        let statements = self.statements(sites).into_iter().map(|statement| statement.span).collect();
        Ok(Sketch { nest, statements, placeholders })
    }

    fn placeholders(&self, nest: &Nest) -> BTreeSet<Position> {
        let is_bare = |at: &Position| {
            let mut declared = self.declarations.within(at.0 as usize..at.0 as usize + 1);
            declared.any(|&decl| self.tree[decl].init.is_none())
        };
        walk(&nest.body).filter_map(Node::as_assign).map(|assign| assign.target.at).filter(is_bare).collect()
    }
}
