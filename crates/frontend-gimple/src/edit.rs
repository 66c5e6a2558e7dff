//! The changes to a function's graph that several passes share.

use crate::gimple::{Block, BlockId, Function, Statement};

impl Function {
    /// gcc has no such block, so no patch can name it.
    pub fn add_block(&mut self, block: Block) -> BlockId {
        self.blocks.push(Block { index: None, ..block });
        self.blocks.len() - 1
    }

    /// Takes a statement out, and moves what follows it to a new block. The first part is left without successors.
    pub fn split_at(&mut self, block: BlockId, nth: usize) -> (Statement, BlockId) {
        let (rest, first) = (self.blocks.len(), &mut self.blocks[block]);
        let (statements, successors) =
            (first.statements.split_off(nth + 1), std::mem::take(&mut first.successors));
        let (statement, index) = (first.statements.remove(nth), first.index);
        let is_abnormal = std::mem::take(&mut first.is_abnormal);
        self.blocks.push(Block {
            index,
            is_abnormal,
            successors: successors.clone(),
            statements,
            ..Block::default()
        });
        for next in successors {
            let arguments = self.blocks[next].phis.iter_mut().flat_map(|phi| &mut phi.arguments);
            arguments.filter(|(from, _)| *from == block).for_each(|(from, _)| *from = rest);
        }
        (statement, rest)
    }
}
