//! Live variables: the scalars that may be read before they are next assigned.

use std::collections::{BTreeSet, HashMap};

use ir::{ArrayId, Expr, Label, Node};

pub type Live = BTreeSet<ArrayId>;

/// What is live around each loop, branch and block of some code, by the node's address.
#[derive(Default)]
pub struct Liveness {
    around: HashMap<*const Node, [Live; 2]>,
    labels: Vec<(Label, Live)>,
}

/// A jump out of the block ends all lives.
pub fn live_before(block: &[Node], after: Live) -> Live {
    Liveness::default().block(block, after, false)
}

impl Liveness {
    pub fn new(block: &[Node], after: Live) -> Self {
        let mut liveness = Self::default();
        liveness.block(block, after, true);
        liveness
    }

    pub fn before(&self, node: &Node) -> &Live {
        &self.around[&std::ptr::from_ref(node)][0]
    }

    pub fn after(&self, node: &Node) -> &Live {
        &self.around[&std::ptr::from_ref(node)][1]
    }

    fn block(&mut self, block: &[Node], after: Live, records: bool) -> Live {
        block.iter().rev().fold(after, |after, node| {
            let recorded = (records && !node.blocks().is_empty()).then(|| after.clone());
            let before = self.node(node, after, records);
            self.around.extend(recorded.map(|after| (std::ptr::from_ref(node), [before.clone(), after])));
            before
        })
    }

    fn node(&mut self, node: &Node, mut live: Live, records: bool) -> Live {
        let loads = node.inputs().into_iter().flat_map(Expr::loads);
        let reads: Live = loads.filter(|load| load.subscripts.is_empty()).map(|load| load.array).collect();
        match node {
            Node::Assign(assign) => _ = live.remove(&assign.target.array),
            Node::If { then, otherwise, .. } => {
                live = &self.block(then, live.clone(), records) | &self.block(otherwise, live, records);
            }
            Node::Loop(header) => {
                live.extend(&reads);
                live.extend(self.block(&header.body, live.clone(), false));
                if records {
                    self.block(&header.body, live.clone(), true);
                }
            }
            Node::Block { label, body } => {
                self.labels.push((*label, live.clone()));
                live = self.block(body, live, records);
                self.labels.pop();
            }
            Node::Leave(leave) => {
                let landing = self.labels.iter().find(|(label, _)| *label == leave.label);
                live = landing.map(|(_, live)| live.clone()).unwrap_or_default();
            }
            _ => {}
        }
        live.extend(reads);
        live
    }
}
