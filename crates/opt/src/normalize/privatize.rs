//! Gives each iteration its own copy of a scalar that it writes before it reads.
//!
//! The copy is an array subscripted by the counters around it, so that no false dependence is left.
//! A scalar that is reused for unrelated values becomes several such arrays.

use ir::{
    Access, Array, ArrayId, ArrayKind, Assign, Condition, Expr, ExprKind, Loop, Nest, Node, VarId,
    change_accesses, remove_assignments, walk,
};

pub fn privatize_scalars(nest: &mut Nest) {
    rename_scalars(nest);
    let mut body = std::mem::take(&mut nest.body);
    // Dropping a dead temporary may kill those that it read.
    while remove_unread(nest, &mut body) {}
    nest.body = body;
}

pub(super) fn rename_scalars(nest: &mut Nest) {
    let mut body = std::mem::take(&mut nest.body);
    for scalar in nest.arrays.ids() {
        let array = &nest.arrays[scalar];
        let live = array.is_live();
        if !array.is_scalar() {
            continue;
        }
        let mut pass = Pass { nest, scalar, around: vec![] };
        pass.block(&mut body, live.then_some(Condition::TRUE));
    }
    nest.body = body;
}

struct Pass<'a> {
    nest: &'a mut Nest,
    scalar: ArrayId,
    around: Vec<VarId>,
}

impl Pass<'_> {
    /// `needed` gives the iterations, if any, in which the value that this block leaves may be read
    /// later. If that is all of them, it stays in the shared scalar; if some, they copy it there.
    fn block(&mut self, block: &mut Vec<Node>, needed: Option<Condition>) {
        // Inner loops first: the deeper a copy is made, the fewer dependences remain.
        for index in 0..block.len() {
            let (node, later) = block[index..].split_first_mut().expect("the index is in range");
            let after = match self.fate(later) {
                Fate::Read => Some(Condition::TRUE),
                Fate::Overwritten => None,
                Fate::Untouched => needed.clone(),
            };
            match node {
                Node::Loop(it) => self.inner_loop(it, after),
                Node::If { then, otherwise, .. } => {
                    self.block(then, after.clone());
                    self.block(otherwise, after);
                }
                _ => {}
            }
        }
        // Each stretch from one overwrite to the next is a value of its own.
        let starts: Vec<_> =
            (0..block.len()).filter(|&at| self.fate(&block[at..=at]) == Fate::Overwritten).collect();
        for (nth, &start) in starts.iter().enumerate() {
            let end = starts.get(nth + 1).copied();
            let copy_out = match (&needed, end) {
                (Some(when), None) if *when == Condition::TRUE => continue,
                (Some(when), None) => Some(when.clone()),
                _ => None,
            };
            let stop = end.unwrap_or(block.len());
            let copy = self.rename(&mut block[start..stop]);
            if let Some(when) = copy_out {
                let (at, shared) = (copy.at, Access { array: self.scalar, subscripts: vec![], at: copy.at });
                let then = vec![Node::Assign(Assign::new(shared, self.nest.load(copy)))];
                block.push(Node::If { condition: Expr::test(when), then, otherwise: vec![], at });
            }
        }
    }

    fn inner_loop(&mut self, it: &mut Loop, after: Option<Condition>) {
        let last = it.is_last();
        let needed = match self.fate(&it.body) {
            Fate::Read => Some(Condition::TRUE),
            Fate::Untouched if !self.is_written_alike(it) => after,
            _ if it.window.is_some() => after,
            _ => after.map(|when| when & last),
        };
        self.around.push(it.counter);
        self.block(&mut it.body, needed);
        self.around.pop();
    }

    /// Whether every iteration of `it` writes the scalar if any one does.
    fn is_written_alike(&self, it: &Loop) -> bool {
        let same_each_time = |node: &Node| match node {
            Node::Assign(assign) => assign.target.array != self.scalar || assign.guard.is_none(),
            _ => node
                .inputs()
                .iter()
                .all(|input| !input.mentions(it.counter) && input.loads().next().is_none()),
        };
        walk(&it.body).all(same_each_time)
    }

    fn rename(&mut self, stretch: &mut [Node]) -> Access {
        let original = &self.nest.arrays[self.scalar];
        let kind = ArrayKind::Private { counters: self.around.clone() };
        let array = self.nest.arrays.add(Array { kind, ..original.clone() });
        let subscripts: Vec<_> = self.around.iter().map(|&counter| Expr::index(counter)).collect();
        let mut copy = Access { array, subscripts, at: Default::default() };
        change_accesses(stretch, |access| {
            if access.array == self.scalar {
                copy.at = access.at;
                *access = copy.clone();
            }
        });
        copy
    }

    fn fate(&self, block: &[Node]) -> Fate {
        let of_node = |node: &Node| match node {
            _ if node.inputs().into_iter().flat_map(Expr::loads).any(|load| load.array == self.scalar) => {
                Fate::Read
            }
            Node::Assign(assign) if assign.target.array == self.scalar && assign.guard.is_none() => {
                Fate::Overwritten
            }
            Node::Loop(it) if self.fate(&it.body) == Fate::Read => Fate::Read,
            Node::If { then, otherwise, .. } => self.fate(then).min(self.fate(otherwise)),
            _ => Fate::Untouched,
        };
        block.iter().map(of_node).find(|fate| *fate != Fate::Untouched).unwrap_or(Fate::Untouched)
    }
}

/// What a block first does with the scalar's value. Of two paths, the lesser fate counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fate {
    Read,
    Untouched,
    Overwritten,
}

/// Drops the assignments to scalars that nothing reads, and tells whether there were any.
fn remove_unread(nest: &Nest, body: &mut Vec<Node>) -> bool {
    let for_others = |node| {
        let own = Node::as_assign(node).map(|assign| assign.target.array);
        Node::inputs(node)
            .into_iter()
            .flat_map(Expr::loads)
            .map(|load| load.array)
            .filter(move |&array| Some(array) != own)
    };
    let read: Vec<_> = walk(body).flat_map(for_others).collect();
    let calls = |assign: &&Assign| {
        assign.inputs().flat_map(Expr::parts).any(|part| matches!(part.kind, ExprKind::Call(..)))
    };
    let with_calls: Vec<_> =
        walk(body).filter_map(Node::as_assign).filter(calls).map(|assign| assign.target.array).collect();
    remove_assignments(body, &|assign| {
        let unseen = !nest.arrays[assign.target.array].is_live();
        unseen && !read.contains(&assign.target.array) && !with_calls.contains(&assign.target.array)
    })
}
