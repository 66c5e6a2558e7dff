//! Structured control flow from a reducible graph, by its dominator tree (Ramsey, "Beyond Relooper", 2022).
//!
//! A block that several edges lead to, or that follows a loop, comes after a labelled piece which holds all jumps to it.

use std::collections::BTreeMap;

use crate::flow::Flow;
use crate::gimple::BlockId;

pub enum Piece {
    /// Those of a block, without its PHIs and its test.
    Statements(BlockId),
    /// What the PHIs of `to` do on the edge from `from`.
    Copies {
        from: BlockId,
        to: BlockId,
    },
    /// One arm for each successor.
    Choice {
        block: BlockId,
        arms: Vec<Vec<Piece>>,
    },
    Loop {
        header: BlockId,
        body: Vec<Piece>,
    },
    /// The jumps to `target` land after it.
    Labelled {
        target: BlockId,
        body: Vec<Piece>,
    },
    /// Forward to a label, or back to the header of a loop.
    Jump(BlockId),
    /// What happens on an edge that leaves a loop. It ends in a jump.
    Exit {
        from: BlockId,
        to: BlockId,
        body: Vec<Piece>,
    },
    /// The way to a call that never returns.
    DeadEnd(BlockId),
}

impl Piece {
    pub fn inner(&self) -> impl Iterator<Item = &Self> {
        let (arms, body) = match self {
            Self::Choice { arms, .. } => (&arms[..], &[][..]),
            Self::Loop { body, .. } | Self::Labelled { body, .. } | Self::Exit { body, .. } => {
                (&[][..], &body[..])
            }
            _ => Default::default(),
        };
        arms.iter().flatten().chain(body)
    }

    /// The body of the loop with this header.
    pub fn find_loop(pieces: &[Self], wanted: BlockId) -> &Self {
        let mut pending: Vec<_> = pieces.iter().collect();
        while let Some(piece) = pending.pop() {
            match piece {
                Self::Loop { header, .. } if *header == wanted => return piece,
                _ => pending.extend(piece.inner()),
            }
        }
        unreachable!("each loop is a piece")
    }
}

pub fn structure(flow: &Flow) -> Vec<Piece> {
    let mut builder = Builder { flow, after_block: BTreeMap::new(), after_loop: BTreeMap::new() };
    for &block in flow.order.iter().skip(1) {
        let parent = flow.dominator[block].expect("only the entry has none");
        match flow.around(parent).filter(|header| !flow.loops[header].blocks.contains(&block)).last() {
            _ if !builder.has_label(block) => {}
            Some(left) => builder.after_loop.entry(left).or_default().push(block),
            None => builder.after_block.entry(parent).or_default().push(block),
        }
    }
    builder.tree(flow.function.entry)
}

struct Builder<'a> {
    flow: &'a Flow<'a>,
    /// The labelled blocks that follow each block, and each loop, in the order in which they may run.
    after_block: BTreeMap<BlockId, Vec<BlockId>>,
    after_loop: BTreeMap<BlockId, Vec<BlockId>>,
}

impl Builder<'_> {
    fn is_merge(&self, block: BlockId) -> bool {
        self.flow.predecessors[block]
            .iter()
            .filter(|&&from| self.flow.rank[from] < self.flow.rank[block])
            .count()
            > 1
    }

    fn leaves_loop(&self, from: BlockId, to: BlockId) -> bool {
        self.flow.innermost[from].is_some_and(|header| !self.flow.loops[&header].blocks.contains(&to))
    }

    fn is_main_exit(&self, from: BlockId, to: BlockId) -> bool {
        self.flow.around(from).any(|header| self.flow.loops[&header].exit == Some((from, to)))
    }

    /// The few statements on the way out of a loop stay inside it, where the user wrote them.
    fn has_label(&self, block: BlockId) -> bool {
        let (flow, from) = (self.flow, self.flow.dominator[block].expect("it is not the entry"));
        let is_short = flow.dead_end(block).is_some()
            || matches!(flow.successors(block), &[next] if self.is_merge(next));
        self.is_merge(block)
            || self.leaves_loop(from, block)
                && (self.is_main_exit(from, block) || !is_short || flow.loops.contains_key(&block))
    }

    fn followed(&self, mut code: Vec<Piece>, followers: Option<&Vec<BlockId>>) -> Vec<Piece> {
        for &target in followers.into_iter().flatten() {
            code = [Piece::Labelled { target, body: code }].into_iter().chain(self.tree(target)).collect();
        }
        code
    }

    fn tree(&self, block: BlockId) -> Vec<Piece> {
        let rest = match self.flow.successors(block) {
            [] => vec![],
            &[next] => self.edge(block, next),
            all => {
                vec![Piece::Choice { block, arms: all.iter().map(|&next| self.edge(block, next)).collect() }]
            }
        };
        let rest = self.followed(rest, self.after_block.get(&block));
        let body = [Piece::Statements(block)].into_iter().chain(rest).collect();
        match self.flow.loops.contains_key(&block) {
            true => self.followed(vec![Piece::Loop { header: block, body }], self.after_loop.get(&block)),
            false => body,
        }
    }

    fn edge(&self, from: BlockId, to: BlockId) -> Vec<Piece> {
        let leaves = self.leaves_loop(from, to);
        if leaves && !self.is_main_exit(from, to) && self.flow.dead_end(to).is_some() {
            return vec![Piece::DeadEnd(to)];
        }
        let jumps = self.flow.rank[to] <= self.flow.rank[from] || self.has_label(to);
        let rest = if jumps { vec![Piece::Jump(to)] } else { self.tree(to) };
        let body = [Piece::Copies { from, to }].into_iter().chain(rest).collect();
        if leaves { vec![Piece::Exit { from, to, body }] } else { body }
    }
}
