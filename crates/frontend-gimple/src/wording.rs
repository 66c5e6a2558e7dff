//! Puts what a lifted nest says of itself into the words of the source. GIMPLE has forgotten which statement made a jump.

use frontend::Site;
use ir::{Call, Jump, Nest, Node, Notation, Position, Reason, Refusal, walk_mut};

use crate::Unit;
use crate::fortran::Source;

impl Unit<'_> {
    pub(crate) fn worded(&self, mut nest: Nest) -> Nest {
        nest.notation = Notation::Fortran;
        walk_mut(&mut nest.body, &mut |node| match node {
            Node::Leave(leave) => {
                let usual = match leave.jump {
                    Jump::Break | Jump::Test => "exit",
                    Jump::Continue => "cycle",
                    Jump::Return => "return",
                    Jump::Goto => "go to",
                };
                let written = self.statement_at(leave.at).and_then(|(source, nth)| source.jump_under(nth));
                leave.keyword = Some(written.unwrap_or(usual));
            }
            Node::Opaque(refusal) | Node::Call(Call { cause: refusal, .. }) => self.name_statement(refusal),
            _ => {}
        });
        nest
    }

    /// Input and output become many calls and stores, none of which the user knows of.
    fn name_statement(&self, refusal: &mut Refusal) {
        if let Some(keyword) =
            self.statement_at(refusal.at).and_then(|(source, nth)| source.input_output(nth))
        {
            let line = self.listing.line(refusal.at);
            let entry = self.entries_in(&(line.span.start..line.span.end)).start;
            *refusal = Reason::InputOutput(keyword).at(self.listing.find(entry, keyword, &[], false));
        }
    }

    /// Fails for a loop of the user's OpenMP, of which gcc has left only one thread's share.
    pub(crate) fn require_whole(&self, site: &Site) -> Result<(), Refusal> {
        let directive = self.loops[site.handle].directive.clone();
        directive
            .map_or(Ok(()), |words| Err(Reason::SharedOut(Notation::Fortran.directive(&words)).at(site.at())))
    }

    fn statement_at(&self, at: Position) -> Option<(&Source, usize)> {
        let line = self.listing.line(at);
        let source = self.sources.iter().find(|(name, _)| *name == line.file)?.1.as_ref()?;
        Some((source, source.statement_at(line.number)?))
    }
}
