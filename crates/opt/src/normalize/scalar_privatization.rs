//! Scalar privatization and renaming: gives each iteration its own copy of a scalar that it writes before it reads,
//! which removes the false dependences. A scalar that is reused for unrelated values gets a copy for each.
//! ```text
//! for i { t = a[i]; b[i] = t }   becomes   for i { t[i] = a[i]; b[i] = t[i] }
//! ```

use std::collections::BTreeSet;

use ir::{
    Access, Array, ArrayId, ArrayKind, Assign, Condition, Expr, ExprKind, Loop, Nest, Node, VarId,
    change_accesses, remove_assignments, walk,
};

use super::edit::{assignments, only_if, with_body};

pub fn privatize_scalars(nest: &mut Nest) {
    rename_scalars(nest);
    // Dropping a dead temporary may kill those that it read.
    while with_body(nest, remove_unread) {}
}

pub fn rename_scalars(nest: &mut Nest) {
    for scalar in nest.arrays.ids() {
        if nest.arrays[scalar].is_scalar() {
            let needed = nest.arrays[scalar].is_live().then_some(Condition::TRUE);
            with_body(nest, |nest, body| Pass { nest, scalar, around: vec![] }.block(body, needed));
        }
    }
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
            let after = match self.first_use(later) {
                FirstUse::Read => Some(Condition::TRUE),
                FirstUse::Overwritten => None,
                FirstUse::Untouched => needed.clone(),
            };
            match node {
                Node::Loop(for_loop) => self.inner_loop(for_loop, after),
                Node::If { then, otherwise, .. } => {
                    self.block(then, after.clone());
                    self.block(otherwise, after);
                }
                _ => {}
            }
        }
        // Each stretch from one overwrite to the next is a value of its own.
        let starts: Vec<_> =
            (0..block.len()).filter(|&at| self.first_use(&block[at..=at]) == FirstUse::Overwritten).collect();
        for (nth, &start) in starts.iter().enumerate() {
            let end = starts.get(nth + 1).copied();
            let copy_out = needed.clone().filter(|_| end.is_none());
            if copy_out == Some(Condition::TRUE) {
                break;
            }
            let stop = end.unwrap_or(block.len());
            let copy = self.rename(&mut block[start..stop]);
            if let Some(when) = copy_out {
                let (at, shared) = (copy.at, Access::scalar(self.scalar, copy.at));
                let then = vec![Node::Assign(Assign::new(shared, self.nest.load(copy)))];
                block.push(only_if(when, then, at));
            }
        }
    }

    fn inner_loop(&mut self, for_loop: &mut Loop, after: Option<Condition>) {
        let last = for_loop.is_last();
        let needed = match self.first_use(&for_loop.body) {
            FirstUse::Read => Some(Condition::TRUE),
            FirstUse::Untouched if !self.is_written_alike(for_loop) => after,
            _ if for_loop.data_bounds.is_some() => after,
            _ => after.map(|when| when & last),
        };
        self.around.push(for_loop.counter);
        self.block(&mut for_loop.body, needed);
        self.around.pop();
    }

    /// Whether every iteration of the loop writes the scalar if any one does.
    fn is_written_alike(&self, for_loop: &Loop) -> bool {
        let is_fixed = |input: &Expr| !input.mentions(for_loop.counter) && input.loads().next().is_none();
        let same_each_time = |node: &Node| match node {
            Node::Assign(assign) => assign.target.array != self.scalar || assign.guard.is_none(),
            _ => node.inputs().into_iter().all(is_fixed),
        };
        walk(&for_loop.body).all(same_each_time)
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

    fn first_use(&self, block: &[Node]) -> FirstUse {
        let of_node = |node: &Node| match node {
            _ if node.inputs().into_iter().flat_map(Expr::loads).any(|load| load.array == self.scalar) => {
                FirstUse::Read
            }
            Node::Assign(assign) if assign.target.array == self.scalar && assign.guard.is_none() => {
                FirstUse::Overwritten
            }
            Node::Loop(for_loop) if self.first_use(&for_loop.body) == FirstUse::Read => FirstUse::Read,
            Node::If { then, otherwise, .. } => self.first_use(then).min(self.first_use(otherwise)),
            _ => FirstUse::Untouched,
        };
        block.iter().map(of_node).find(|own| *own != FirstUse::Untouched).unwrap_or(FirstUse::Untouched)
    }
}

/// What a block first does with the scalar's value. Of two paths, the lesser counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum FirstUse {
    Read,
    Untouched,
    Overwritten,
}

/// The arrays that are read other than to update themselves.
pub fn read_by_others(body: &[Node]) -> BTreeSet<ArrayId> {
    let others = |node| {
        let own = Node::as_assign(node).map(|assign| assign.target.array);
        Node::accesses(node).map(|access| access.array).filter(move |&array| Some(array) != own)
    };
    walk(body).flat_map(others).collect()
}

/// Drops the assignments to scalars that nothing reads, and tells whether there were any.
fn remove_unread(nest: &mut Nest, body: &mut Vec<Node>) -> bool {
    let read = read_by_others(body);
    let calls = |assign: &&Assign| {
        assign.inputs().flat_map(Expr::parts).any(|part| matches!(part.kind, ExprKind::Call(..)))
    };
    let with_calls: Vec<_> = assignments(body).filter(calls).map(|assign| assign.target.array).collect();
    remove_assignments(body, &|assign| {
        let unseen = !nest.arrays[assign.target.array].is_live();
        unseen && !read.contains(&assign.target.array) && !with_calls.contains(&assign.target.array)
    })
}
