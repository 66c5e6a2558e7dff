//! C as the optimizer sees it.

use std::collections::BTreeMap;
use std::ops::Range;

use frontend::{Directive, Frontend, Line, Locator, Site, SourceStatement, StepPragma};
use ir::{Header, Nest, Position, Refusal, Sketch};

use super::extents::Extents;
use super::{Aligner, Unit};

impl Frontend for Unit<'_> {
    fn sites(&self) -> Vec<Site> {
        self.outermost_loops()
    }

    fn translate(&self, sites: &[Site]) -> Result<Nest, Refusal> {
        Unit::translate(self, sites)
    }

    fn sketch(&self, sites: &[Site]) -> Result<Sketch, Refusal> {
        Unit::sketch(self, sites)
    }

    fn statements(&self, sites: &[Site]) -> Vec<SourceStatement> {
        Unit::statements(self, sites)
    }

    fn header(&self, site: &Site) -> Range<usize> {
        Unit::header(self, site)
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

    fn locator<'a>(&'a self, written: &[(&'a str, &'a [u8])]) -> Box<dyn Locator + 'a> {
        let aligners =
            written.iter().map(|&(name, text)| (name, Aligner::in_file(self, name, text))).collect();
        Box::new(Aligners { unit: self, extents: Extents::new(self), aligners })
    }

    fn reads_exception_flags(&self) -> bool {
        ["fetestexcept", "fegetexceptflag"].iter().any(|name| self.uses(name))
    }

    fn under_way(&self, site: &Site) -> Option<(Site, Header)> {
        Some((Unit::under_way(self, site)?, self.header_kind(site)))
    }

    fn is_cold(&self, site: &Site) -> bool {
        self.is_aside(site)
    }

    fn step_pragmas(&self) -> &[StepPragma] {
        &self.source.step_pragmas
    }

    fn stands_before(&self, pragma: &StepPragma, site: &Site) -> bool {
        self.token_index(pragma.line.span.start) == self.token_index(site.span.start)
    }

    fn constant(&self, name: &str) -> Option<i64> {
        self.source.macros.number(name)
    }

    fn directive(&self, site: &Site) -> Option<Directive> {
        Unit::directive(self, site)
    }
}

struct Aligners<'a> {
    unit: &'a Unit<'a>,
    extents: Extents,
    aligners: BTreeMap<&'a str, Aligner<'a>>,
}

impl Locator for Aligners<'_> {
    fn reference(&self, at: Position) -> Range<usize> {
        self.extents.reference(at)
    }

    fn written(&self, span: &Range<usize>) -> Option<Range<usize>> {
        self.aligners.get(&*self.unit.source.line(Position(span.start as u32)).file)?.underline(span)
    }
}
