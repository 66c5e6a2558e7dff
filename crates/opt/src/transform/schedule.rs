//! A schedule: a tree of named loops, whose leaves say where each statement's iterations go.

use std::collections::BTreeMap;
use std::fmt::Write;

use ir::{Affine, Arena, ArrayId, Condition, Id, Loop, Nest, Statement, StatementId, preorder};
use itertools::Itertools;

use crate::polyhedra::{Timing, axes};

pub type LoopId = Id<Header>;

/// Iterations run in the order of the tree, and within a loop by rising value of their rows.
#[derive(Debug, Clone)]
pub struct Schedule {
    pub headers: Arena<Header>,
    pub body: Vec<Tree>,
    /// For each statement of the user's that normalization merged into others, a leaf in the same loops.
    pub absorbed: BTreeMap<String, String>,
}

#[derive(Debug, Clone)]
pub struct Header {
    pub name: String,
    pub marks: Marks,
    /// Where the user wrote it, if steps may name it so.
    pub line: Option<u32>,
    /// Whether it only holds statements that were distributed away to make a nest perfect. Its name then means the
    /// other copy.
    pub set_aside: bool,
}

/// How a loop's iterations are run.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Marks {
    pub parallel: bool,
    /// Set by `share`: each thread takes up to this many neighbouring iterations as one, with the loops inside them
    /// merged. A loop further in has the same rows, and enumerates them.
    pub stretch: Option<i64>,
    /// It runs over this many blocks, whose sizes are found at run time. Its rows are [`Affine::part`]s.
    pub parts: Option<i64>,
    /// Each iteration waits until the earlier iterations of the parallel loop around this one have passed it.
    pub pipelined: bool,
    /// In SIMD lanes, this many vectors at a time, however deep the loops inside.
    pub vectors: Option<usize>,
    /// This many at a time, with the loops inside them merged.
    pub jam: Option<usize>,
    pub unroll: Option<usize>,
    /// In order, after lanes have looked ahead for iterations that would do nothing.
    pub skimmed: bool,
    /// Arrays that each iteration copies to a buffer, in the order in which it will read them.
    pub packed: Vec<ArrayId>,
}

#[derive(Debug, Clone)]
pub enum Tree<L = Leaf> {
    Loop(LoopId, Vec<Self>),
    Leaf(L),
}

/// A statement, or after a split some of its iterations.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Leaf {
    /// `S2`, or `S2a` and `S2b` for the pieces of a split.
    pub name: String,
    pub statement: StatementId,
    pub filter: Condition,
    /// The value of each loop around it, in terms of the statement's own counters.
    pub rows: Vec<Affine>,
}

impl Schedule {
    /// The order in which the nest was written.
    pub fn original(nest: &Nest, statements: &Arena<Statement>) -> Self {
        fn group(
            nest: &Nest,
            statements: &[(StatementId, &Statement)],
            depth: usize,
            headers: &mut Arena<Header>,
        ) -> Vec<Tree> {
            let counter =
                |(_, statement): &(_, &Statement)| statement.loops.get(depth).map(|header| header.counter);
            let runs = statements.chunk_by(|a, b| counter(a).is_some() && counter(a) == counter(b));
            runs.map(|run| match (counter(&run[0]), run[0]) {
                (Some(counter), _) => {
                    let id = headers.add(Header::new(&nest.vars[counter].name));
                    Tree::Loop(id, group(nest, run, depth + 1, headers))
                }
                (None, (id, statement)) => Tree::Leaf(Leaf {
                    name: format!("S{}", id.index() + 1),
                    statement: id,
                    filter: Condition::TRUE,
                    rows: statement.loops.iter().map(Loop::time).collect(),
                }),
            })
            .collect()
        }
        let mut headers = Arena::default();
        let body = group(nest, &statements.iter().collect_vec(), 0, &mut headers);
        Self { headers, body, absorbed: BTreeMap::new() }
    }

    /// Every leaf in order, with the loops around it.
    pub fn placed_leaves(&self) -> Vec<(Vec<LoopId>, &Leaf)> {
        fn collect<'a>(trees: &'a [Tree], around: &[LoopId], found: &mut Vec<(Vec<LoopId>, &'a Leaf)>) {
            for tree in trees {
                match tree {
                    Tree::Loop(id, body) => collect(body, &[around, &[*id]].concat(), found),
                    Tree::Leaf(leaf) => found.push((around.to_vec(), leaf)),
                }
            }
        }
        let mut found = Vec::new();
        collect(&self.body, &[], &mut found);
        found
    }

    /// The loops around `id`, outermost first.
    pub fn around(&self, id: LoopId) -> Vec<LoopId> {
        let mut paths = self.placed_leaves().into_iter().map(|(path, _)| path);
        paths
            .find_map(|path| Some(path[..path.iter().position(|&own| own == id)?].to_vec()))
            .unwrap_or_default()
    }

    pub fn marks(&self, path: &[LoopId]) -> Vec<&Marks> {
        path.iter().map(|&id| &self.headers[id].marks).collect()
    }

    pub fn depth(&self, id: LoopId) -> usize {
        self.around(id).len()
    }

    /// The body of a loop, or of the whole nest.
    pub fn inside(&self, id: impl Into<Option<LoopId>>) -> &[Tree] {
        let path = id.into().map_or(vec![], |id| [self.around(id), vec![id]].concat());
        path.iter().fold(&self.body, |trees, &id| trees[place(trees, id)].body())
    }

    pub fn inside_mut(&mut self, id: impl Into<Option<LoopId>>) -> &mut Vec<Tree> {
        let path = id.into().map_or(vec![], |id| [self.around(id), vec![id]].concat());
        path.iter().fold(&mut self.body, |trees, &id| {
            let index = place(trees, id);
            match &mut trees[index] {
                Tree::Loop(_, body) => body,
                Tree::Leaf(_) => unreachable!("`place` finds a loop"),
            }
        })
    }

    pub fn parent(&self, id: LoopId) -> Option<LoopId> {
        self.around(id).pop()
    }

    /// `id` and the loops that are nested perfectly inside it.
    pub fn band(&self, id: LoopId) -> Vec<LoopId> {
        let only_child = |&outer: &LoopId| {
            if let [Tree::Loop(inner, _)] = self.inside(outer) { Some(*inner) } else { None }
        };
        std::iter::successors(Some(id), only_child).collect()
    }

    /// Puts `replacement` where the loop `id` stands.
    pub(super) fn replace(&mut self, id: LoopId, replacement: Vec<Tree>) {
        let siblings = self.inside_mut(self.parent(id));
        let index = place(siblings, id);
        siblings.splice(index..=index, replacement);
    }

    /// Puts a perfect nest of `loops` around `body` where the loop `id` stands.
    pub(super) fn replace_by_nest(&mut self, id: LoopId, loops: &[LoopId], body: Vec<Tree>) {
        self.replace(id, loops.iter().rfold(body, |body, &id| vec![Tree::Loop(id, body)]));
    }

    pub fn change_leaves(&mut self, id: impl Into<Option<LoopId>>, change: &mut dyn FnMut(&mut Leaf)) {
        change_leaves(self.inside_mut(id), change);
    }

    /// A copy of the loop, with new ids, around the leaves that `keep` gives. None if it gives none.
    pub(super) fn copy(&mut self, id: LoopId, keep: &dyn Fn(&Leaf) -> Option<Leaf>) -> Option<Tree> {
        let children = self.inside(id).to_vec();
        let copy_child = |tree| match tree {
            Tree::Loop(inner, _) => self.copy(inner, keep),
            Tree::Leaf(leaf) => keep(&leaf).map(Tree::Leaf),
        };
        let body: Vec<_> = children.into_iter().filter_map(copy_child).collect();
        (!body.is_empty()).then(|| Tree::Loop(self.headers.add(self.headers[id].clone()), body))
    }

    pub fn show(&self, nest: &Nest, statements: &Arena<Statement>) -> String {
        let mut text = String::new();
        let mut open = Vec::new();
        for (path, leaf) in self.placed_leaves() {
            let shared = path.iter().zip(&open).take_while(|(a, b)| a == b).count();
            for (depth, &id) in path.iter().enumerate().skip(shared) {
                let Header { name, marks, .. } = &self.headers[id];
                let header = [name.clone()].into_iter().chain(marks.describe(nest)).join(", ");
                let _ = writeln!(text, "{}for {header}", "  ".repeat(depth));
            }
            let rows = leaf.rows.iter().map(|row| row.show(&nest.names())).join(", ");
            let is_piece = leaf.filter.as_constant().is_none();
            let filter =
                if is_piece { format!(" if {}", leaf.filter.show(&nest.names())) } else { "".into() };
            let assign = nest.show_assign(&statements[leaf.statement].assign);
            let _ = writeln!(text, "{}{} at ({rows}){filter}: {assign}", "  ".repeat(path.len()), leaf.name);
            open = path;
        }
        text
    }
}

impl Marks {
    /// Whether several iterations run together, as lanes or jammed.
    pub fn is_blocked(&self) -> bool {
        self.vectors.is_some() || self.jam.is_some()
    }

    pub fn describe(&self, nest: &Nest) -> impl Iterator<Item = String> {
        let Marks { parallel, stretch, parts, pipelined, vectors, jam, unroll, skimmed, packed } = self;
        let marks = [
            parallel.then(|| "parallel".into()),
            pipelined.then(|| "pipelined".into()),
            skimmed.then(|| "skimmed".into()),
            vectors.map(|count| format!("vectors {count}")),
            stretch.map(|count| format!("stretch {count}")),
            parts.map(|count| format!("parts {count}")),
            jam.map(|count| format!("jam {count}")),
            unroll.map(|count| format!("unroll {count}")),
        ];
        let packs = packed.iter().map(|&array| format!("pack {}", nest.arrays[array].name));
        marks.into_iter().flatten().chain(packs)
    }
}

impl Header {
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), marks: Marks::default(), line: None, set_aside: false }
    }
}

impl<L> Tree<L> {
    pub fn as_loop(&self) -> Option<LoopId> {
        if let Self::Loop(id, _) = self { Some(*id) } else { None }
    }

    pub fn as_leaf(&self) -> Option<&L> {
        if let Self::Leaf(leaf) = self { Some(leaf) } else { None }
    }

    pub fn body(&self) -> &[Self] {
        if let Self::Loop(_, body) = self { body } else { &[] }
    }
}

impl Leaf {
    /// When its iterations run, as far as the `depth` outermost loops tell.
    pub fn timing(&self, statements: &Arena<Statement>, depth: usize) -> Timing {
        Timing {
            counters: statements[self.statement].counters(),
            rows: self.rows[..depth].to_vec(),
            filter: self.filter.clone(),
        }
    }

    /// Rewrites a value from the loops around the leaf, as [`axes`], to the counters of its statement.
    pub fn at_rows(&self, value: &Affine) -> Affine {
        let loops = axes(self.rows.len());
        value
            .substitute(&|var| loops.iter().position(|&own| own == var).map(|level| self.rows[level].clone()))
    }

    pub fn domain(&self, statements: &Arena<Statement>) -> Condition {
        statements[self.statement].domain.clone() & self.filter.clone()
    }
}

pub fn leaves<L>(trees: &[Tree<L>]) -> Vec<&L> {
    preorder(trees, Tree::body).filter_map(Tree::as_leaf).collect()
}

pub fn change_leaves<L>(trees: &mut [Tree<L>], change: &mut dyn FnMut(&mut L)) {
    for tree in trees {
        match tree {
            Tree::Loop(_, body) => change_leaves(body, change),
            Tree::Leaf(leaf) => change(leaf),
        }
    }
}

pub(super) fn place(trees: &[Tree], id: LoopId) -> usize {
    trees.iter().position(|tree| tree.as_loop() == Some(id)).expect("the loop is in the schedule")
}
