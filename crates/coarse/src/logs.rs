//! Compute in parallel, commit in order: an ordered statement is replaced by an entry in its thread's log.
//!
//! ```text
//! h[f(i)] += g(i)   becomes   at[n] = f(i); by[n] = g(i); n++      and later   for each n: h[at[n]] += by[n]
//! ```
//!
//! Where iterations may have to be taken back, a second log has the old value for each store to a divided array.

use ir::{
    Access, Argument, Array, ArrayId, ArrayKind, Assign, BinaryOp, Errno, Expr, Nest, Node, Position, Reason,
    Refusal, Type, walk,
};
use itertools::Itertools;
use machine::costs::coarse::LOG_BYTES;

use crate::build::{GIVE_UP, advance, assign, call, leave, long, repeat, variable, when};
use crate::counters::remaining;
use crate::sharing::{Sharing, Sharings};

/// A table in which each thread keeps what it will need again. An entry has a tag, and values in some of the columns.
pub struct Log {
    /// How many entries there are.
    pub length: Access,
    pub columns: Vec<ArrayId>,
    /// The most that fit.
    pub room: i64,
    /// The entry that is being replayed.
    cursor: Access,
    tags: ArrayId,
    /// What to do for each tag.
    cases: Vec<Vec<Node>>,
}

/// The values of one entry, each with its column.
type Entry = Vec<(ArrayId, Expr)>;

pub struct Logger<'a> {
    pub nest: &'a mut Nest,
    pub sharings: &'a Sharings,
    pub tracked: &'a [ArrayId],
    pub commit: Log,
    /// Present if iterations may be taken back.
    pub undo: Option<Log>,
}

impl Log {
    pub fn new(nest: &mut Nest, name: &str) -> Self {
        let [length, cursor] = [name, "entry"].map(|name| variable(nest, name));
        Self {
            length,
            columns: vec![],
            room: 0,
            cursor,
            tags: column(nest, Type::unsigned(2)),
            cases: vec![],
        }
    }

    pub fn is_empty(&self) -> bool {
        self.cases.is_empty()
    }

    /// Puts a value in the entry, and gives what reads it back.
    fn keep(&mut self, nest: &mut Nest, entry: &mut Entry, value: &Expr) -> Expr {
        // A subscript that was an `int` takes half the room as one.
        let (ty, value) = (value.ty, value.widened_from());
        let kept = entry.iter().find(|(_, own)| own == value).map(|(column, _)| *column);
        let is_free = |&own: &ArrayId| {
            nest.arrays[own].element == value.ty && entry.iter().all(|(taken, _)| *taken != own)
        };
        let own = kept.or_else(|| self.columns.iter().copied().find(is_free)).unwrap_or_else(|| {
            self.columns.push(column(nest, value.ty));
            self.columns[self.columns.len() - 1]
        });
        entry.extend(kept.is_none().then(|| (own, value.clone())));
        nest.load(cell(nest, own, &self.cursor)).cast(ty)
    }

    fn append(&mut self, nest: &Nest, mut entry: Entry, replay: Vec<Node>) -> Vec<Node> {
        entry.push((self.tags, Expr::integer(self.cases.len() as i128, Type::unsigned(2))));
        self.cases.push(replay);
        let stores =
            entry.into_iter().map(|(column, value)| assign(&cell(nest, column, &self.length), value));
        stores.chain([advance(nest, &self.length, 1)]).collect()
    }

    /// Sizes the columns, and has the `body` give up before it would overrun them.
    fn finish(&mut self, nest: &mut Nest, body: &mut Vec<Node>) {
        match self.cases.len() {
            0 => return,
            1 => _ = ir::remove_assignments(body, &|assign| assign.target.array == self.tags),
            _ => self.columns.push(self.tags),
        }
        let width: i64 = self.columns.iter().map(|&id| i64::from(nest.arrays[id].element.bytes)).sum();
        // The odd entries keep the columns from sharing the sets of a cache.
        self.room = LOG_BYTES / width.max(8) + 72;
        // An entry is written before it is found not to fit.
        self.columns.iter().for_each(|&id| nest.arrays[id].extents = vec![(self.room + 1).into()]);
        self.reserve(nest, body);
    }

    /// A test in an innermost loop would keep it from being vectorized, so one that is counted is tested as a whole.
    fn reserve(&self, nest: &Nest, block: &mut Vec<Node>) {
        let appends = |node: &Node| node.as_assign().is_some_and(|assign| assign.target == self.length);
        let test = |wanted: Expr, each: usize| {
            let free = Expr::binary(BinaryOp::Subtract, long(self.room), nest.load(self.length.clone()));
            let is_full = Expr::binary(
                BinaryOp::Greater,
                wanted,
                Expr::binary(BinaryOp::Divide, free, long(each as i64)),
            );
            when(is_full, vec![leave(GIVE_UP)])
        };
        for mut node in std::mem::take(block) {
            let each = walk(std::slice::from_ref(&node)).filter(|inner| appends(inner)).count();
            match node.as_loop().filter(|header| header.is_innermost()).and_then(remaining) {
                _ if each == 0 => {}
                Some(trips) => block.push(test(trips, each)),
                None if appends(&node) => block.push(test(long(1), 1)),
                None => node.blocks_mut().into_iter().for_each(|inner| self.reserve(nest, inner)),
            }
            block.push(node);
        }
    }

    /// Carries out the entries, from the first on or from the last back.
    pub fn replay(&self, nest: &mut Nest, backward: bool) -> Vec<Node> {
        let Some((last, others)) = self.cases.split_last() else { return vec![] };
        let choose = |otherwise, (tag, then): (usize, &Vec<Node>)| {
            let own = nest.load(cell(nest, self.tags, &self.cursor)).cast(Type::LONG);
            let condition = Expr::binary(BinaryOp::Equal, own, long(tag as i64));
            vec![Node::If { condition, then: then.clone(), otherwise, at: Position::default() }]
        };
        let cases = others.iter().enumerate().rev().fold(last.clone(), choose);
        let [cursor, length] = [&self.cursor, &self.length].map(|own| nest.load(own.clone()));
        let (start, condition, body) = match backward {
            true => (
                length,
                Expr::binary(BinaryOp::Greater, cursor, long(0)),
                [vec![advance(nest, &self.cursor, -1)], cases],
            ),
            false => (
                long(0),
                Expr::binary(BinaryOp::Less, cursor, length),
                [cases, vec![advance(nest, &self.cursor, 1)]],
            ),
        };
        vec![assign(&self.cursor, start), repeat(nest, condition, body.concat())]
    }
}

impl Logger<'_> {
    pub fn rewrite(&mut self, body: &mut Vec<Node>) -> Result<(), Refusal> {
        self.block(body)?;
        [&mut self.commit].into_iter().chain(&mut self.undo).for_each(|log| log.finish(self.nest, body));
        Ok(())
    }

    fn is_ordered(&self, access: &Access) -> bool {
        self.sharings.get(&access.array) == Some(&Sharing::Ordered)
    }

    fn block(&mut self, block: &mut Vec<Node>) -> Result<(), Refusal> {
        let are_deferred =
            block.iter().map(|node| node.accesses().any(|own| self.is_ordered(own))).collect_vec();
        for (is_deferred, group) in
            &are_deferred.into_iter().zip(std::mem::take(block)).chunk_by(|(is_deferred, _)| *is_deferred)
        {
            let mut nodes = group.map(|(_, node)| node).collect_vec();
            if is_deferred {
                let (mut entry, mut touched) = (Entry::new(), Vec::new());
                nodes.iter_mut().try_for_each(|node| self.defer(node, true, &mut entry, &mut touched))?;
                block.extend(touched.into_iter().map(|access| call("touch", [Argument::Address(access)])));
                block.extend(self.commit.append(self.nest, entry, nodes));
                continue;
            }
            for mut node in nodes {
                node.blocks_mut().into_iter().try_for_each(|inner| self.block(inner))?;
                block.extend(node.as_assign().map(|store| self.save(&store.target)).unwrap_or_default());
                block.push(node);
            }
        }
        Ok(())
    }

    /// Logs what a store is about to overwrite.
    fn save(&mut self, target: &Access) -> Vec<Node> {
        let Some(log) = self.undo.as_mut().filter(|_| self.sharings[&target.array] == Sharing::Divided)
        else {
            return vec![];
        };
        let mut entry = Entry::new();
        let subscripts =
            target.subscripts.iter().map(|index| log.keep(self.nest, &mut entry, index)).collect();
        let old = self.nest.load(target.clone());
        let restore =
            Assign::new(Access { subscripts, ..target.clone() }, log.keep(self.nest, &mut entry, &old));
        log.append(self.nest, entry, vec![Node::Assign(restore)])
    }

    /// Makes a statement read its operands from the log. It is `sure` to run unless something ordered decides that.
    fn defer(
        &mut self,
        node: &mut Node,
        sure: bool,
        entry: &mut Entry,
        touched: &mut Vec<Access>,
    ) -> Result<(), Refusal> {
        let name = node
            .accesses()
            .find(|own| self.is_ordered(own))
            .map(|own| self.nest.arrays[own.array].name.clone());
        let refusal = Reason::Carries(name.unwrap_or_default()).at(node.at().unwrap_or_default());
        let target = node.as_assign().map(|assign| assign.target.clone());
        let mut can_wait = target.is_none_or(|target| self.touch(&target, sure, touched));
        can_wait &= node.inputs_mut().into_iter().all(|input| self.capture(input, sure, entry, touched));
        // The errors of library calls would come out of order.
        if !can_wait
            || node.inputs().into_iter().flat_map(Expr::parts).any(|part| crate::errno(part) != Errno::Never)
        {
            return Err(refusal);
        }
        node.blocks_mut().into_iter().flatten().try_for_each(|inner| self.defer(inner, false, entry, touched))
    }

    /// The range of a tracked array must be known before the commit begins.
    fn touch(&self, access: &Access, sure: bool, touched: &mut Vec<Access>) -> bool {
        let is_known =
            sure && !access.subscripts.iter().flat_map(Expr::loads).any(|load| self.is_ordered(load));
        let is_new = self.tracked.contains(&access.array) && !touched.contains(access);
        touched.extend(is_new.then(|| access.clone()));
        !is_new || is_known
    }

    /// False if it would have to read memory that the program might not read.
    fn capture(&mut self, expr: &mut Expr, sure: bool, entry: &mut Entry, touched: &mut Vec<Access>) -> bool {
        let is_free = !expr.loads().any(|load| self.is_ordered(load));
        let is_scalar = expr.as_load().is_some_and(|load| load.subscripts.is_empty());
        let is_kept = entry.iter().any(|(_, own)| own == expr.widened_from());
        if expr.loads().next().is_none()
            && !expr.parts().any(|part| matches!(part.kind, ir::ExprKind::Call(..)))
        {
            return true;
        } else if is_free && (sure || is_scalar || is_kept) {
            *expr = self.commit.keep(self.nest, entry, expr);
            return true;
        } else if expr
            .as_load()
            .is_some_and(|load| !self.is_ordered(load) || !self.touch(load, sure, touched))
        {
            return false;
        }
        let strict = expr.strict_operands().len();
        expr.operands_mut()
            .iter_mut()
            .enumerate()
            .all(|(nth, operand)| self.capture(operand, sure && nth < strict, entry, touched))
    }
}

fn column(nest: &mut Nest, ty: Type) -> ArrayId {
    let kind = ArrayKind::Private { counters: vec![] };
    nest.arrays.add(Array { extents: vec![1.into()], synthetic: true, ..Array::new("column", ty, kind) })
}

fn cell(nest: &Nest, column: ArrayId, entry: &Access) -> Access {
    Access { array: column, subscripts: vec![nest.load(entry.clone())], at: entry.at }
}
