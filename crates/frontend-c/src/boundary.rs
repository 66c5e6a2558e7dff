//! C as the optimizer sees it.

use std::ops::Range;

use frontend::{Directive, Frontend, Line, Locator, Pragma, Resumed, Site, SourceStatement};
use ir::{LoopSyntax, Nest, Node, Position, Reason, Refusal, Sketch, walk};
use itertools::Itertools;
use rucc_sema::Stmt;

use super::sites::statement;
use super::translate::{Purpose, may_be_compiled};
use super::{Aligner, Unit};

impl Frontend for Unit<'_> {
    fn sites(&self) -> Vec<Site> {
        let loops =
            self.definitions_of_functions().flat_map(|(owner, body)| self.loops_in(body, owner, false));
        loops.sorted_by_key(|site| site.span.start).collect()
    }

    fn translate(&self, sites: &[Site]) -> Result<Nest, Refusal> {
        sites.iter().try_for_each(|site| self.check_surroundings(site))?;
        let nest = self.nest(sites, Purpose::Code)?;
        if may_be_compiled(&nest, sites) {
            sites.iter().try_for_each(|site| self.check_nothing_is_dropped(site.span.clone()))?;
        }
        Ok(nest)
    }

    fn sketch(&self, sites: &[Site]) -> Result<Sketch, Refusal> {
        sites.iter().try_for_each(|site| self.check_readable(site.span.clone()))?;
        // Other threads and `default(none)` matter only to generated code.
        let sites = &sites.iter().map(|site| Site { in_openmp: false, ..site.clone() }).collect_vec();
        let mut nest = self.nest(sites, Purpose::Analysis)?;
        let is_bare = |at: &Position| {
            let mut declared = self.declarations.within(at.0 as usize..at.0 as usize + 1);
            declared.any(|&decl| self.tree[decl].init.is_none())
        };
        let stores = walk(&nest.body).filter_map(Node::as_assign).map(|assign| assign.target.at);
        let placeholders = stores.filter(is_bare).collect();
        self.start_from_constants(&mut nest, &sites[0]);
        let statements = self.statements(sites).into_iter().map(|statement| statement.span).collect();
        Ok(Sketch { nest, statements, placeholders })
    }

    fn statements(&self, sites: &[Site]) -> Vec<SourceStatement> {
        sites.iter().flat_map(|site| self.statements_in(statement(site), site)).collect()
    }

    fn header(&self, site: &Site) -> Range<usize> {
        match self.tree[statement(site)] {
            Stmt::For { body, .. } | Stmt::While { body, .. } => site.span.start..self.extent(body).start,
            _ => site.span.start..site.span.start + 1,
        }
    }

    fn text(&self) -> &[u8] {
        &self.source.text
    }

    fn line(&self, at: Position) -> &Line {
        self.source.line(at)
    }

    fn files(&self) -> Vec<&str> {
        [&*self.source.main_file].into_iter().chain(self.source.headers.iter().map(String::as_str)).collect()
    }

    fn reference(&self, at: Position) -> Range<usize> {
        self.reference_at(at.0 as usize)
    }

    fn locator<'a>(&'a self, file: &'a str, text: &'a [u8]) -> Box<dyn Locator + 'a> {
        Box::new(Aligner::new(self, file, text))
    }

    fn reads_exception_flags(&self) -> bool {
        let readers = ["fetestexcept", "fegetexceptflag"].iter().filter_map(|name| self.names.find(name));
        let mut uses = readers.flat_map(|name| self.words.within(name, 0..usize::MAX));
        uses.any(|offset| !self.is_in_system_header(offset))
    }

    fn at_test(&self, site: &Site) -> Option<(Site, LoopSyntax)> {
        Unit::at_test(self, site)
    }

    fn resume(&self, site: &Site) -> Result<Resumed, Refusal> {
        self.check_surroundings(site)?;
        let (own, syntax) = self.resumed(site).ok_or(Reason::NotCounted.at(site.at()))?;
        let nest = self.nest(std::slice::from_ref(&own), Purpose::Threads)?;
        self.check_nothing_is_dropped(site.span.clone())?;
        Ok(Resumed { nest, test: own.at(), syntax })
    }

    fn frequency(&self, site: &Site) -> frontend::Frequency {
        self.frequency_of(site)
    }

    fn step_pragmas(&self) -> &[Pragma] {
        &self.source.step_pragmas
    }

    fn stands_before(&self, pragma: &Pragma, site: &Site) -> bool {
        self.token_index(pragma.line.span.start) == self.token_index(site.span.start)
    }

    fn constant(&self, name: &str) -> Option<i64> {
        self.source.macros.number(name)
    }

    fn directive(&self, site: &Site) -> Option<Directive> {
        Unit::directive(self, site)
    }

    fn program(&self) -> Option<frontend::program::Program> {
        self.source.pragmas.iter().any(|pragma| pragma.text.starts_with("omp")).then(|| self.whole_program())
    }
}
